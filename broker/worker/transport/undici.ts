import { type Dispatcher, Pool } from 'undici';
import { CONNECTIONS, type Transport } from './types.ts';

/** For the client, which may send many requests. */
export const undiciTransport: Transport = (socketPath) => {
  const pool = new Pool('http://broker', { socketPath, connections: CONNECTIONS, headersTimeout: 0, bodyTimeout: 0 });
  return (path, body, signal, onSent) =>
    new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let status = 0;
      let started: Dispatcher.DispatchController | undefined;
      const abort = () => {
        started?.abort(signal?.reason);
        reject(signal?.reason);
      };
      signal?.addEventListener('abort', abort, { once: true });
      pool.dispatch(
        { path, method: body === undefined ? 'GET' : 'POST', body },
        {
          onRequestStart(controller) {
            started = controller;
            if (signal?.aborted) abort();
            else onSent();
          },
          onResponseStart(_controller, statusCode) {
            status = statusCode;
          },
          onResponseData(_controller, chunk) {
            chunks.push(chunk);
          },
          onResponseEnd() {
            signal?.removeEventListener('abort', abort);
            resolve({ status, text: Buffer.concat(chunks).toString() });
          },
          onResponseError(_controller, error) {
            signal?.removeEventListener('abort', abort);
            reject(error);
          },
        },
      );
    });
};
