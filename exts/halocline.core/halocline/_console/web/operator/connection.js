// WebSocket connection to the simulator, with automatic reconnection.

const RETRY = 1000;

export class Connection {
  /** `onMessage` is called with each message's JSON and its bytes. */
  constructor(onMessage, onClose) {
    this.onMessage = onMessage;
    this.onClose = onClose;
    this.connect();
  }

  connect() {
    this.socket = new WebSocket(`ws://${location.host}/socket`);
    this.socket.binaryType = "arraybuffer";
    this.socket.onmessage = ({ data }) => {
      const length = new DataView(data).getUint32(0, true);
      this.onMessage(JSON.parse(new TextDecoder().decode(new Uint8Array(data, 4, length))), data.slice(4 + length));
    };
    this.socket.onclose = ({ reason }) => {
      this.onClose(reason);
      setTimeout(() => this.connect(), RETRY);
    };
  }

  sendCommand(name, content = {}) {
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify({ do: name, ...content }));
  }
}
