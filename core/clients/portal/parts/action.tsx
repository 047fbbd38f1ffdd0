import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Store, useStore } from '../data/store.ts';
import { Notice, Problem, type Tone } from './basics.tsx';
import { Text } from './text.tsx';

const TOAST_MS = 6000;

const toast = new Store<{ tone: Tone; text?: string }>({ tone: 'good' });
let toastTimer: number | undefined;

/** Says how an action went, since the control that began it may be gone by then. */
export function announce(tone: Tone, text: string): void {
  clearTimeout(toastTimer);
  toast.update({ tone, text });
  toastTimer = window.setTimeout(() => toast.update({ text: undefined }), TOAST_MS);
}

export function Toast() {
  const { tone, text } = useStore(toast);
  return (
    <div class="toast" aria-live="polite">
      {text && (
        <Notice tone={tone}>
          <Text>{text}</Text>
        </Notice>
      )}
    </div>
  );
}

interface ButtonProps {
  children: ComponentChildren;
  kind?: string;
  isOff?: boolean;
  act(): Promise<unknown>;
}

/** Does one thing at a time, and says so if it fails. While off it keeps the focus, as a disabled button would not. */
export function ActionButton({ children, kind = '', isOff = false, act }: ButtonProps) {
  const [isBusy, setBusy] = useState(false);
  const run = async (): Promise<void> => {
    if (isBusy || isOff) return;
    setBusy(true);
    await act().catch((error) => announce('bad', error.message));
    setBusy(false);
  };
  return (
    <button type="button" class={`button ${kind}`} aria-disabled={isBusy || isOff} onClick={run}>
      {children}
    </button>
  );
}

interface DialogProps {
  label: string;
  title: string;
  kind?: string;
  confirm: string;
  children: ComponentChildren;
  act(form: FormData): Promise<unknown>;
}

/** A button that asks first. The dialog stays open, with the reason, if the box refuses. */
export function DialogButton({ label, title, kind = '', confirm, children, act }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  const [{ isOpen, isBusy, error }, setState] = useState<{ isOpen: boolean; isBusy?: boolean; error?: string }>({
    isOpen: false,
  });
  const submit = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    if (isBusy) return;
    setState({ isOpen, isBusy: true });
    try {
      await act(new FormData(event.target as HTMLFormElement));
      dialog.current?.close();
    } catch (refusal) {
      setState((now) => ({ isOpen: now.isOpen, error: (refusal as Error).message }));
    }
  };
  useLayoutEffect(() => {
    if (isOpen) dialog.current?.showModal();
  }, [isOpen]);
  return (
    <>
      <button type="button" class={`button ${kind}`} onClick={() => setState({ isOpen: true })}>
        {label}
      </button>
      {isOpen && (
        <dialog ref={dialog} aria-labelledby={heading} onClose={() => setState({ isOpen: false })}>
          <form onSubmit={submit}>
            <h2 id={heading}>{title}</h2>
            {children}
            <Problem error={error} />
            <div class="actions">
              <button type="button" class="button" onClick={() => dialog.current?.close()}>
                Go back
              </button>
              <button type="submit" class={`button primary ${kind}`} aria-disabled={isBusy}>
                {confirm}
              </button>
            </div>
          </form>
        </dialog>
      )}
    </>
  );
}
