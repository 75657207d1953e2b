// What a workflow adds to its models' time, through the built CLI and the real pi: npm run build; node bench/workflows.ts
import { CLI, machine, makeBox, median } from "./lab.ts";

const ROUNDS = 5;
const NODES = 8;
const NODE_MS = 1000;
const TARGET_MS = 1300;
const FACTORY_SIZES = [100, 1000];

/** The median time from the first request until the command has ended. */
async function measure(nodes, delayMs, requests) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    const box = makeBox();
    box.put("repo/w.yaml", { agents: { bot: { model: "mock:small" } }, nodes });
    const command = [process.execPath, CLI, "workflow", "run", "w.yaml", "go"];
    const { log, startedAt, wallMs } = await box.run({ "*": () => ({ text: "done", delayMs }) }, { command });
    if (log.length !== requests) throw new Error(`${log.length} requests were made, not ${requests}`);
    times.push(startedAt + wallMs - log[0].at);
  }
  return median(times);
}

console.log(`${machine()}; medians of ${ROUNDS}, from the first request`);
const independent = Object.fromEntries(Array.from({ length: NODES }, (_, index) => [`n${index}`, { agent: "bot" }]));
const together = await measure(independent, NODE_MS, NODES);
console.log(`${NODES} independent nodes of ${NODE_MS} ms: ${together.toFixed(0)} ms (target: ${TARGET_MS})`);
for (const size of FACTORY_SIZES) {
  const for_each = Array.from({ length: size }, (_, index) => `item ${index}`);
  const ms = await measure({ all: { type: "factory", agent: "bot", for_each } }, 0, size);
  console.log(`a factory of ${size} items: ${ms.toFixed(0)} ms, ${(ms / size).toFixed(2)} ms an item`);
}
