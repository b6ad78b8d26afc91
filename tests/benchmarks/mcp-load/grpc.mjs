// A client of Flotilla's RegistryService.CallTool, with the interface of the MCP client.

import http2 from 'node:http2';

const HEADERS = {
  ':method': 'POST',
  ':path': '/flotilla.registry.v1.RegistryService/CallTool',
  'content-type': 'application/grpc',
  te: 'trailers',
};

/** A protobuf string field with a number below 16. */
function field(number, text) {
  const bytes = Buffer.from(text);
  const head = [(number << 3) | 2];
  let length = bytes.length;
  for (; length > 127; length >>= 7) head.push((length & 127) | 128);
  return Buffer.concat([Buffer.from([...head, length]), bytes]);
}

function framed(message) {
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

export class GrpcClient {
  #session;
  #timeoutMs;

  constructor(target, { timeoutMs }) {
    this.#timeoutMs = timeoutMs;
    // A failure of the connection reaches each call as an error of its stream.
    this.#session = http2.connect(`http://${target.authority}`).on('error', () => {});
  }

  async initialize() {}

  /** Calls a tool; throws unless its output is `expected`. */
  async call(name, args, expected) {
    const stream = this.#session.request(HEADERS);
    stream.setTimeout(this.#timeoutMs, () => stream.destroy(new Error('timed out')));
    stream.end(framed(Buffer.concat([field(1, name), field(2, JSON.stringify(args))])));
    const chunks = [];
    await new Promise((resolve, reject) => {
      stream.on('data', (chunk) => chunks.push(chunk)).on('end', resolve).on('error', reject);
    });
    const reply = Buffer.concat(chunks);
    if (!reply.includes(field(3, JSON.stringify(expected)))) throw new Error(`expected "${expected}" in ${reply}`);
  }

  async close() {
    this.#session.close();
  }
}
