/** Calls `stop` at the first signal of each kind. A second one ends the process. */
export function onInterrupt(stop: () => void): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    const listener = (): void => {
      // Not `once`: a library's `signal-exit` listener ends the process if it finds itself to be the only one.
      setImmediate(() => process.off(signal, listener));
      stop();
    };
    process.on(signal, listener);
  }
}
