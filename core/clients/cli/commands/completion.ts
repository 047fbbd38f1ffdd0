import { Argument, type Command } from 'commander';
import { complete } from '../completion/candidates.ts';
import { SCRIPTS } from '../completion/scripts.ts';
import { shorten } from '../output.ts';

const ABOUT_CHARS = 70;

const HOW = `
To turn it on, add one line to your shell's start file:
  ~/.bashrc                    source <(boxlog completion bash)
  ~/.zshrc, after compinit     source <(boxlog completion zsh)
  ~/.config/fish/config.fish   boxlog completion fish | source`;

export function register(program: Command): void {
  program
    .command('completion')
    .description('print the script that lets a shell complete commands, flags and task ids')
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .addHelpText('after', HOW)
    .action((shell: keyof typeof SCRIPTS) => void process.stdout.write(`${SCRIPTS[shell]}\n`));

  // It declares no argument, since the word that is being typed may be empty.
  program
    .command('__complete', { hidden: true })
    .allowExcessArguments()
    .action(async (_options, { args }: Command) => {
      const lines = (await complete(program, args)).map(
        ([word, about = '']) => `${word}\t${shorten(about, ABOUT_CHARS)}\n`,
      );
      process.stdout.write(lines.join(''));
    });
}
