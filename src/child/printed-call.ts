const IN_MARKUP =
  /<function=([\w.-]+)>|<invoke name="([\w.-]+)"|(?:<tool_call>|\[TOOL_CALLS?\]|sep[|｜]>)\s{0,4}([\w.-]+)/g;
/** A tool's declaration has a description between the two, or a schema for its parameters. */
const IN_JSON =
  /"(?:name|tool)":\s*"([\w.-]+)",\s*"(?:arguments|args|parameters|input)":(?!\s*\{\s*"(?:type|properties)")/g;

/** Whether an answer ends with a call of one of `tools` that was written out as text, as weak models and proxies do. */
export function isPrintedCall(text: string, tools: string[]): boolean {
  if (!/[>}\]](\s*```)?$/.test(text.trimEnd().slice(-100))) return false;
  const calls = [...text.matchAll(IN_MARKUP), ...text.matchAll(IN_JSON)];
  return calls.some((names) => names.slice(1).some((name) => tools.includes(name)));
}
