import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { redactor, secretValues } from "../../src/gates/secret-values.ts";
import { scratch } from "../support/scratch.ts";

async function screenFor(content, environment = {}) {
  const box = scratch({ "hidden/deep/file": content });
  return redactor(await secretValues([box.path("hidden")], environment), "#");
}

test.for([
  ["export DB_PASS='two words, 1 $ign' # old", "two words, 1 $ign"],
  ["API_KEY=abc-def-1\r\n", "abc-def-1"],
  ["SESSION_SECRET=correcthorsebatterystaple", "correcthorsebatterystaple"],
  ["DATABASE_URL=postgres://app:s3cr3t-pw@db/app", "s3cr3t-pw"],
  ['{"a":{"type":"oauth","refresh":"rt-first-1","access":"at-second-2"}}', "at-second-2"],
  ["db:\n  password: pässwört-1\n", "pässwört-1"],
  ["//registry.npmjs.org/:_authToken=0a1b-2c3d-4e5f", "0a1b-2c3d-4e5f"],
  ["aws_secret_access_key = wJalr/K7MDENG/bPxRfi", "wJalr/K7MDENG/bPxRfi"],
  ["SIGNING_KEY=/Jalr/K7MDENG/bPxRfiCY9", "/Jalr/K7MDENG/bPxRfiCY9"],
  ["b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9u+ZQ\n", "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9u+ZQ"],
  ["POSTGRES_PASSWORD=postgres", "POSTGRES_PASSWORD=postgres"],
  ["HOST=db.corp.internal", "HOST=db.corp.internal"],
])("of %j, %j is replaced", async ([content, secret]) => {
  expect((await screenFor(content))(`${secret} is x${secret}`)).toBe("# is x#");
});

test.for([
  ["PORT=3000\nNODE_ENV=development\nDEBUG=true", "PORT=3000 NODE_ENV=development DEBUG=true"],
  ["POSTGRES_PASSWORD=postgres\nURL=postgres://postgres:postgres@localhost", "postgres on localhost"],
  ["AUTH_URL=http://localhost:3000\nTLS_KEY=./certs/dev.pem", "http://localhost:3000 ./certs/dev.pem"],
  ['{"id":"claude-haiku-4-5-20251001","apiKey":"ANTHROPIC_API_KEY"}', "claude-haiku-4-5-20251001 ANTHROPIC_API_KEY"],
  ["const key = convertToBase64String(entry);\ntoken: undefined,", "convertToBase64String(entry); undefined,"],
])("of %j, %j stays", async ([content, text]) => {
  expect((await screenFor(content))(text)).toBe(text);
});

test("of the environment, only what looks secret is replaced", async () => {
  const [commit, base] = ["9fceb02d0ae598e95dc970b74767f193", "1f2e3d4c5b6a79881f2e3d4c"];
  const screen = await screenFor("", {
    COMMIT: commit,
    PWD: "/home/me/project",
    GIT_AUTHOR_NAME: "Ada Lovelace",
    SECRET_KEY_BASE: base,
    SMTP_PASSWORD: "two words 1",
    REDIS_URL: "redis://me:s3cr3t-pw@cache",
  });
  const ordinary = `${commit} /home/me/project Ada Lovelace`;
  expect(screen(`${ordinary} ${base} two words 1 s3cr3t-pw`)).toBe(`${ordinary} # # #`);
});

test("reading is bounded, passes over pipes, and takes .env files first", async () => {
  const many = Array.from({ length: 300 }, (_, index) => [`f${index}`, `token: value-of-${index}`]);
  const box = scratch(Object.fromEntries(many));
  box.put(".env", `KEY=early-value-1\n${"\n".repeat(70_000)}KEY=late-value-2`);
  execFileSync("mkfifo", [box.path("pipe")]);
  const names = ["pipe", "absent", ...many.map(([name]) => name), ".env"];
  const values = await secretValues(
    names.map((name) => box.path(name)),
    {},
  );
  expect(values).toContain("early-value-1");
  expect(values).not.toContain("late-value-2");
  expect(values.filter((value) => value.startsWith("value-of"))).toHaveLength(255);
});
