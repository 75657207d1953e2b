import type { Api, Message, Model } from "@earendil-works/pi-ai";

/** pi records a fork's system prompt after the history, and providers take only a first message for the prompt. */
export function withPromptFirst(messages: Message[]): Message[] {
  const at = messages.findIndex(({ role }) => role === "system");
  const prompt = messages[at];
  return at > 0 && prompt ? [prompt, ...messages.toSpliced(at, 1)] : messages;
}

/**
 * Gemini refuses a tool call that it has not signed, unless a user's message has come since. So one follows the last
 * call of another model. Unlike Google's placeholder signature, this needs nothing of the API that serves the model.
 */
export function withHandover(messages: Message[], { provider, id }: Model<Api>): Message[] {
  if (!id.includes("gemini")) return messages;
  const last = messages.findLastIndex(
    (message) =>
      message.role === "assistant" &&
      (message.provider !== provider || message.model !== id) &&
      message.content.some(({ type }) => type === "toolCall"),
  );
  if (last < 0) return messages;
  let next = last + 1;
  while (messages[next]?.role === "toolResult" || messages[next]?.role === "system") next++;
  if (messages[next]?.role === "user") return messages;
  return messages.toSpliced(next, 0, { role: "user", content: "Go on with the task.", timestamp: 0 });
}
