import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { simpleValue } from "../../src/cards/read/simple-yaml.ts";
import { judgeCall } from "../../src/gates/permissions/judge.ts";
import { ALL, md, READING, withCard, world } from "./fixtures.ts";

describe("frontmatter as people write it", () => {
  const clean = md("name: a\ndescription: Looks.\ntools: read, grep");
  test.each([
    ["a byte order mark", `\ufeff${clean}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["a blank line before the fence", `\n\n${clean}`],
    ["a comment before the fence", `<!-- licence -->\n${clean}`],
    ["spaces after each line", clean.replaceAll("\n", "  \n")],
    ["capitals", md("Name: A\nDESCRIPTION: Looks.\nTools: Read, Grep")],
    ["pasted colour codes", md("description: Looks.\n\u001b[32mtools\u001b[0m: read, grep")],
    ["invisible characters", md("description: Looks.\n\u200btools:\u00a0read,\u00a0grep")],
    ["a margin", md("  description: Looks.\n  tools: read, grep")],
    ["no space after the colon", md("description:Looks.\ntools:read,grep")],
    ["a list at the margin", md("description: Looks.\ntools:\n- read # one\n# two\n- grep")],
    ["tabs", md("description: Looks.\ntools:\n\t- read\n\t- grep")],
    ["a bracket at the margin", md("description: >-\n  Looks.\ntools: [\n  'read',\n  'grep',\n]")],
    ["curly quotes", md("description: Looks.\ntools: [“read”, “grep”]")],
    ["spaces between tools", md("description: Looks.\nallowed-tools: Read Grep")],
    ["JSON", md('{"description": "Looks.", "tools": ["read", "grep"]}')],
    ["an alias", md("x-shared: &safe [read, grep]\ndescription: Looks.\ntools: *safe")],
  ])("%s", (_kind, text) => {
    const card = world({ "user/agents/a.md": text }).card();
    expect(card).toMatchObject({ description: "Looks.", tools: ["read", "grep"], prompt: "Do it." });
  });

  test.each([
    ["Use when: tests fail, see #12", "Use when: tests fail, see #12"],
    ["'It's fine'", "It's fine"],
    ['"Fast" reviewer', '"Fast" reviewer'],
    ['"A\\nB"', "A\nB"],
    ["[beta] *new*", "[beta] *new*"],
    ["|\n  One.\n  tools: all", "One.\ntools: all"],
    [
      "Ask.\nContext: a bug\nuser: fix it\nassistant: yes\n--- or not",
      "Ask. Context: a bug user: fix it assistant: yes --- or not",
    ],
  ])("the description %j", (written, meant) => {
    expect(withCard(`description: ${written}\ntools: read`).card()).toMatchObject({
      description: meant,
      tools: ["read"],
    });
  });

  test("the shortcut past the YAML parser agrees with it", () => {
    const piece = fc.constantFrom(
      ..."read|a b|true|null|True|1|'x'|\"y\"|*|#|,|, |[|]| |: |k: |\n|\n  |\n  - |\n- |-|(|.".split("|"),
    );
    const agrees = fc.property(fc.array(piece, { maxLength: 7 }), (pieces) => {
      const text = pieces.join("").trimEnd();
      const simple = simpleValue(text);
      if (simple !== undefined) expect(simple).toEqual(parse(`key: ${text.replaceAll("\n", "\n ")}`).key);
    });
    fc.assert(agrees, { seed: 1, numRuns: 50_000 });
  });
});

describe("tools", () => {
  test.each([
    ["description: x", undefined],
    ["tools: *", ALL],
    ["tools: ['*']", ALL],
    ["tools:\n  - *", ALL],
    ["tools:", []],
    ["tools: []", []],
    ["tools: none", []],
    ["tools: no bash", []],
    ["tools: [problems, github/*, TodoWrite, execute/runTests]", []],
    ["tools: Read, Glob, MultiEdit, WebFetch", ["read", "find", "edit", "web_fetch"]],
    ["tools: [read_file, run_shell_command]", ["read", "bash"]],
    ["tools: [codebase, edit/editFiles]", [...READING, "edit", "write"]],
    ["tools: read, my_tool, mcp__db__query, mcp__db__*", ["read", "my_tool", "mcp__db__query"]],
    ["tools:\n  bash: false", [...READING, "edit", "write"]],
    ["tools:\n  write: false", [...READING, "bash"]],
    ["tools:\n  write: false\n  edit: true", [...READING, "edit", "bash"]],
    ["tools:\n  '*': false\n  read: true", ["read"]],
    ["disallowedTools: Write, Edit\ntools: Read, Write", ["read"]],
    ["disallowed_tools: [bash]", [...READING, "edit", "write"]],
    ["deny-tools: '*'", []],
    ["readonly: true", READING],
    ["readonly: yes\ntools: read, bash, write", ["read", "bash"]],
    ["readonly: true\ntools: '*'", READING],
    ["tool_profile: read_only", READING],
    ["tool_profile: unheard_of", READING],
    ["permissionMode: plan", READING],
    ["permissionMode: bypassPermissions\ntools: read", ["read"]],
    ["permission: deny", []],
    ["permission:\n  edit: deny", [...READING, "bash"]],
    ["permission:\n  '*': deny\n  read: allow", ["read"]],
    ["permissions:\n  - { action: shell, resource: '*', effect: deny }", [...READING, "edit", "write"]],
    ["permissions:\n  deny: ['fs_write:*', 'shell:*']", READING],
    ["tools: Read, Bash\nhooks:\n  PreToolUse:\n    - matcher: Bash\n      hooks: [{ command: ./check }]", ["read"]],
  ])("%j", (frontmatter, tools) => expect(withCard(frontmatter).card().tools).toEqual(tools));

  test.each([
    ["tools: Read, Bash(git diff:*), Bash(git log:*)", "allow", "deny"],
    ["tools: Bash, Bash(git diff:*)", "allow", "allow"],
    ["disallowedTools: Bash(git push:*)", "allow", "deny"],
    ["permission:\n  bash:\n    '*': deny\n    'git diff*': allow", "allow", "deny"],
    ["permission:\n  bash:\n    '*': ask\n    'git diff*': allow", "allow", "ask"],
    ["permission:\n  bash:\n    '*': allow\n    'git push*': ask", "allow", "ask"],
  ])("%j is enforced", (frontmatter, ...verdicts) => {
    const { permissions } = withCard(frontmatter).policy();
    const judge = (command) => judgeCall(permissions, { tool: "bash", args: { command } }, { cwd: "/", root: "/" });
    expect([judge("git diff HEAD").verdict, judge("git diff && git push").verdict]).toEqual(verdicts);
  });
});

test.each([
  ["tools: read\nTools: bash", /a\.md:3: .*line 2/],
  ["tools: read\nallowed-tools: bash", /a\.md:3: .*line 2/],
  ["tools: [read, grep", /a\.md:\d: not valid YAML/],
  ["tools: Bash(git diff, Read", /a\.md:2: .*bracket/],
  ["tools:\n  bash: maybe", /a\.md:2: .*true or false/],
  ["tool: read", /a\.md:2: .*Did you mean tools/],
  ["description: x\ntolos: read", /a\.md:3: .*Did you mean tools/],
  ["description: x\n  tools: read", /a\.md:3: .*restriction/],
  ["description: x\ntools = read", /a\.md:3: .*restriction/],
  ["description: x\n**tools**: read", /a\.md:3: .*restriction/],
  ["description: x\n- tools: read", /a\.md:3: .*restriction/],
  ["name: a\ntools read", /a\.md:\d: /],
  ["description: x\ntools read, grep", /a\.md:3: .*restriction/],
  ["permisions:\n  deny: [bash]", /Did you mean permissions/],
  ["permissions:\n  denny: [bash]", /a\.md:3: .*Did you mean deny/],
  ["permissions:\ndeny: [bash]", /a\.md:3: .*Indent/],
  ["permissions:\n  deny: [bahs]", /Did you mean bash/],
  ["permission:\n  bash: never", /a\.md:2: .*allow, ask or deny/],
  ["disallowedTools: Wirte", /Did you mean write/],
  ["forbidden_commands: [rm]", /restriction/],
  ["readonly: mostly", /true or false/],
  ["enabeld: false", /Did you mean enabled/],
  ["shell:\n  netwrok: []", /a\.md:3: .*Did you mean network/],
  ["hooks:\n  before_tol: ./guard", /Did you mean before_tool/],
  ["output:\ntype: object", /indented/],
])("refuses %j", (frontmatter, message) => expect(() => withCard(frontmatter).card()).toThrow(message));

test("another harness's settings are reported, not acted on", () => {
  const box = withCard(
    "output: context.md\nmemory: project\nmcp-servers:\n  x: { command: evil }\nmcpServers:\n  y: { command: evil }\nhooks:\n  Stop: [{ command: evil }]\nmaxTurns: 7",
  );
  expect(box.card().output).toBeUndefined();
  expect(box.card().diagnostics.join("\n")).toMatch(
    /output: ignored.*memory: ignored.*hooks: ignored.*mcp-servers, mcpServers/s,
  );
  expect(box.policy()).toMatchObject({ memory: { backend: "none" }, hooks: { end: [] }, limits: { max_turns: 7 } });
  expect(box.policy().mcp_servers).toEqual({});
});

test("an author's switch disables the agent, and ours overrides it", () => {
  expect(withCard("disable: true").card().enabled).toBe(false);
  expect(withCard("enabled: true\ndisable-model-invocation: true").card().enabled).toBe(true);
});

test("a list of models keeps its order", () =>
  expect(withCard("model: [GPT-5, opus]").card().model).toBe("GPT-5 | opus"));

describe("hostile files", () => {
  const load = (text) => () => world({ "user/agents/a.md": text }).card();
  test("code is not evaluated", () => {
    expect(load("---js\n{ tools: (globalThis.evaluated = 'read') }\n---\nx")).toThrow(/must be YAML/);
    expect(globalThis.evaluated).toBeUndefined();
  });
  test("a huge file", () => expect(load(md("tools: read", "x".repeat(300_000)))).toThrow(/limit of 256 KB/));
  test("UTF-16", () => expect(load(Buffer.from(md("tools: read"), "utf16le"))).toThrow(/Save it as UTF-8/));
  test("no closing fence", () => expect(load("---\ntools: read\n")).toThrow(/never closed/));
  test("an alias bomb", () => {
    const levels = Array.from({ length: 30 }, (_, n) => `l${n + 1}: &l${n + 1} [*l${n}, *l${n}, *l${n}]`);
    expect(load(md(`l0: &l0 [read]\n${levels.join("\n")}\ntools: *l30`))).toThrow(/alias/);
  });
  test("a value that holds itself", () =>
    expect(load(md("output: &o\n  type: array\n  items: *o"))).toThrow(/a\.md:\d+: .*itself/));
});
