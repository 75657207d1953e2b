import { locate } from "../../src/config/places.ts";
import { confined } from "./confined.ts";

const { repo, agentDir, paths, command, options } = JSON.parse(process.env.JOB);
const { timeoutS, ...rest } = options;
const agent = confined(locate(repo, agentDir), paths, rest);
await agent.run(command, { timeoutS, onOutput: (chunk) => process.stdout.write(chunk) });
await agent.land();
