// The socket to the simulator. It connects again whenever it is lost.

const RETRY = 1000;

export class Link {
  /** `hear` is given each message's JSON and its bytes. */
  constructor(hear, lost) {
    this.hear = hear;
    this.lost = lost;
    this.connect();
  }

  connect() {
    this.socket = new WebSocket(`ws://${location.host}/socket`);
    this.socket.binaryType = "arraybuffer";
    this.socket.onmessage = ({ data }) => {
      const length = new DataView(data).getUint32(0, true);
      this.hear(JSON.parse(new TextDecoder().decode(new Uint8Array(data, 4, length))), data.slice(4 + length));
    };
    this.socket.onclose = ({ reason }) => {
      this.lost(reason);
      setTimeout(() => this.connect(), RETRY);
    };
  }

  order(name, content = {}) {
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify({ do: name, ...content }));
  }
}
