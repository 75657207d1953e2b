import { locate } from "../../src/config/places.ts";
import { confined } from "./confined.ts";

const { repo, agentDir, paths, command, options } = JSON.parse(process.env.JOB);
const agent = confined(locate(repo, agentDir), paths, options);
await agent.run(command, { onOutput: (chunk) => process.stdout.write(chunk) });
await agent.land();
