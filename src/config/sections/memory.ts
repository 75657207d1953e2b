import * as z from "zod";
import { section } from "../shapes.ts";

export const memory = section({
  backend: z.enum(["none", "sqlite", "markdown"]).describe("Where facts are kept; `markdown` can be edited by hand."),
  scope: z.enum(["project", "user"]).describe("`user` shares the facts among all projects."),
}).describe("Facts that the agent keeps between runs.");
