const LONGEST_WAIT_MS = 5000;

export function openSocket(path) {
  return new WebSocket(`${location.protocol === "https:" ? "wss" : "ws"}://${location.host}${path}`);
}

/** Reconnects for as long as the page is open. The waits are random, so that a restart brings no stampede. */
export function keepSocket(path, { onOpen, onMessage, onClose }, failures = 0) {
  const socket = openSocket(path);
  socket.onopen = () => {
    failures = 0;
    onOpen();
  };
  socket.onmessage = (event) => onMessage(JSON.parse(event.data));
  socket.onclose = () => {
    onClose();
    const waitMs = Math.min(500 * 2 ** failures, LONGEST_WAIT_MS) * (0.5 + Math.random() / 2);
    setTimeout(() => keepSocket(path, { onOpen, onMessage, onClose }, failures + 1), waitMs);
  };
}
