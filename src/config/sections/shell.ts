import * as z from "zod";
import { listOf, section, words, yesOrNo } from "../shapes.ts";

const host = z
  .string()
  .regex(/^(\*\.)?[\w.-]+(:\d+)?$/, "expected a host, such as example.com, *.example.com or localhost:5432");

export const shell = section({
  sandbox: yesOrNo.describe("`off` runs bash unconfined; changes outside the scope are then reported."),
  network: listOf(host).describe("Hosts that bash may reach. `localhost:<port>` opens one local service."),
  unix_sockets: yesOrNo.describe("Lets bash use Unix sockets, including those of Docker and other local daemons."),
  writable: words.describe("More paths that bash may write, from the repo's root. Undo does not cover them."),
  env: words.describe("More environment variables to pass to bash."),
}).describe("The sandbox around bash.");
