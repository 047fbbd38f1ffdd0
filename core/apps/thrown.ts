/** What an app threw, as text. Some libraries throw plain objects, and this itself never throws. */
export function describeThrown(thrown: unknown): string {
  try {
    const message = typeof thrown === 'string' ? thrown : (thrown as Error | undefined)?.message;
    return (typeof message === 'string' ? message : JSON.stringify(thrown)) || 'It failed and gave no reason.';
  } catch {
    return 'It threw a value that cannot be shown.';
  }
}
