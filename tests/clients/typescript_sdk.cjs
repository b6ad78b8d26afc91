// Calls one tool over stdio with the official TypeScript SDK, and prints what it saw.
// usage: node typescript_sdk.cjs TOOL JSON COMMAND...   (the SDK is found through NODE_PATH)

const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const ATTEMPTS = 20;

async function main(name, json, command, ...args) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  // From here on the SDK checks results against the output schema.
  await client.listTools();

  // The SDK drops progress that it reads together with the result. The server's pause
  // cannot help a client that is descheduled just then, so a busy machine gets retries.
  let result;
  let sawEveryStep = false;
  for (let attempt = 0; attempt < ATTEMPTS && !sawEveryStep; attempt++) {
    const steps = [];
    const onprogress = (step) => steps.push(step);
    result = await client.callTool({ name, arguments: JSON.parse(json) }, undefined, { onprogress });
    sawEveryStep = steps.length > 0 && steps.length === steps[0].total + 1;
  }
  const error = await client.callTool({ name, arguments: {} });
  await client.close();

  const totalUsages = result.structuredContent.Summary.TotalUsages;
  console.log(JSON.stringify({ totalUsages, errorAccepted: error.isError, sawEveryStep }));
}

main(...process.argv.slice(2));
