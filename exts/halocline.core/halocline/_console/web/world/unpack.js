// Loading of a scene, and decoding of the arrays that scene/buffers.py packed.

const VERSION = 1;

export function decodeBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** Loads by a script tag, since a page that is opened from disk may fetch nothing else. */
function runScript(url) {
  return new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.onload = script.onerror = () => {
      const scene = window.haloclineScene;
      script.remove();
      window.haloclineScene = undefined;
      if (scene?.version === VERSION) resolve(scene);
      else reject(new Error(`${url} is missing, cut short, or from another version of Halocline.`));
    };
    script.src = url;
    document.head.append(script);
  });
}

function decode(bytes, { first, rows, columns, step, width }) {
  const count = rows * columns;
  const values = step === null ? new Uint32Array(count) : new Float32Array(count);
  const unit = step ?? 1;
  for (let column = 0; column < columns; column++) {
    let sum = 0;
    for (let row = 0, at = first + column * rows; row < rows; row++, at++) {
      let zigzag = bytes[at];
      for (let plane = 1; plane < width; plane++) zigzag |= bytes[at + plane * count] << (8 * plane);
      sum += (zigzag >>> 1) ^ -(zigzag & 1);
      values[row * columns + column] = sum * unit;
    }
  }
  return values;
}

/** The scene's plain data, with `array(number)` for its arrays, row by row. */
export async function unpack(url) {
  const { buffer, arrays, ...data } = await runScript(url);
  const stream = new Blob([decodeBase64(buffer)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let first = 0;
  for (const each of arrays) {
    each.first = first;
    first += each.rows * each.columns * each.width;
  }
  return { ...data, array: (number) => decode(bytes, arrays[number]) };
}
