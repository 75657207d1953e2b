const MARKUP = /<(tool_call|function_calls?|function=|invoke name=|\|?tool[_▁]call)|\[TOOL_CALLS?\]/;

/** Whether an answer ends with a call of one of `tools` that was written out as text, as weak models and proxies do. */
export function isPrintedCall(text: string, tools: string[]): boolean {
  const end = text.trimEnd().slice(-4000);
  const names = (tool: string): boolean => [`"${tool}"`, `=${tool}>`, `>${tool}`].some((form) => end.includes(form));
  const looksLikeCall = MARKUP.test(end) || /"(name|tool)"\s*:[\s\S]*"(arguments|args|parameters|input)"\s*:/.test(end);
  return looksLikeCall && /[>}\]](\s*```)?$/.test(end) && tools.some(names);
}
