// Each script hands the typed words to `boxlog __complete`, which answers with lines of "word, tab, description".
// No script expands or evaluates an answer. Where there is none, the shell offers files.

export const SCRIPTS = {
  bash: String.raw`_boxlog() {
  local word rest
  COMPREPLY=()
  while IFS=$'\t' read -r word rest; do
    COMPREPLY+=("$word")
  done < <(command boxlog __complete -- "${'$'}{COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _boxlog boxlog`,

  zsh: String.raw`#compdef boxlog
_boxlog() {
  local word about
  local -a found
  command boxlog __complete -- "${'$'}{(@Q)words[2,CURRENT]}" 2>/dev/null | while IFS=$'\t' read -r word about; do
    found+=("${'$'}{word//:/\\:}:$about")
  done
  if (( $#found )); then _describe -V boxlog found; else _files; fi
}
if [[ $funcstack[1] == _boxlog ]]; then _boxlog "$@"; else compdef _boxlog boxlog; fi`,

  fish: String.raw`function __boxlog_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  set -l found (command boxlog __complete -- $words[2..] "$current" 2>/dev/null)
  if set -q found[1]
    printf '%s\n' $found
  else
    __fish_complete_path "$current"
  end
end
complete -c boxlog -f -k -a '(__boxlog_complete)'`,
};
