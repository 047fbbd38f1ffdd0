export function sha256(data: string | Buffer): string {
  // Loaded on first use: it costs an idle broker memory, and most tasks never need it.
  return process.getBuiltinModule('node:crypto').hash('sha256', data);
}
