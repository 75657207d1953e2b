import type { Api, AssistantMessage, Model, ProviderResponse } from "@earendil-works/pi-ai";
import type { AgentSession, ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { Attempt, ChildSpec, ModelReply } from "../../dispatch/host.ts";
import { abortable } from "../../os/waiting.ts";
import { sameModel } from "../../routing/catalog.ts";
import { faultOf } from "../../routing/fault.ts";
import { noUsage } from "../../runs/usage.ts";
import { messageOf } from "../../text/plain.ts";
import { withHandover, withPromptFirst } from "./replay.ts";

type StreamArguments = Parameters<ModelRuntime["streamSimple"]>;

export function textOf(content: readonly { type: string; text?: string }[]): string {
  return content.flatMap((part) => (part.type === "text" ? (part.text ?? "") : [])).join("\n");
}

/** Sends one request and waits for all of the reply. It never rejects for a provider's fault. */
export async function sendOnce(
  runtime: ModelRuntime,
  [model, context, options]: StreamArguments,
  { signal, notice, maxTokens, onProgress }: Omit<Attempt, "model">,
): Promise<ModelReply & { message: AssistantMessage }> {
  let response: ProviderResponse | undefined;
  const messages = notice
    ? [...context.messages, { role: "user" as const, content: notice, timestamp: Date.now() }]
    : context.messages;
  const receive = async (): Promise<AssistantMessage> => {
    const stream = runtime.streamSimple(
      model,
      { ...context, messages: withHandover(withPromptFirst(messages), model) },
      {
        ...options,
        ...(maxTokens && { maxTokens }),
        signal,
        // We retry, so that a 429 moves on at once.
        maxRetries: 0,
        onResponse(received, by) {
          response = received;
          return options?.onResponse?.(received, by);
        },
      },
    );
    for await (const _event of stream) onProgress();
    return stream.result();
  };
  const message = await abortable(receive(), signal).catch((error) => failure(model, "error", error));
  const fault =
    message.stopReason === "error" || message.stopReason === "aborted"
      ? faultOf(message.errorMessage ?? "the request failed", response)
      : undefined;
  // The provider ended the reply on purpose, in words of its own choosing.
  if (fault && message.rawStopReason === "refusal") fault.kind = "request";
  return { message, fault, usage: message.usage, text: textOf(message.content) };
}

/** The parent's runtime, with each request of this child (those for compaction too) put through `spec.request`. */
export function meteredRuntime(
  spec: ChildSpec,
  runtime: () => ModelRuntime,
  session: () => AgentSession,
): ModelRuntime {
  async function reply([requested, context, options]: StreamArguments): Promise<AssistantMessage> {
    const { agent, sessionId } = session();
    const selected = agent.state.model;
    const purpose = options?.sessionId === sessionId && !session().isCompacting ? "turn" : "summary";
    try {
      const { message } = await spec.request((attempt) => {
        const chosen = attempt.model as Model<Api>;
        if (!sameModel(chosen, agent.state.model)) agent.state.model = chosen;
        // For a virtual model, pi has already picked the real one.
        return sendOnce(runtime(), [sameModel(chosen, selected) ? requested : chosen, context, options], attempt);
      }, purpose);
      return message;
    } catch (error) {
      return failure(requested, spec.signal.aborted ? "aborted" : "error", error);
    }
  }

  // Only the finished reply is passed on: nobody reads a child's words as they come, and a broken stream is sent again.
  const streamSimple = (...args: StreamArguments): unknown => {
    const message = reply(args);
    return { result: () => message, async *[Symbol.asyncIterator]() {} };
  };
  return new Proxy(runtime(), {
    get(_stale, key) {
      if (key === "streamSimple") return streamSimple;
      const current = runtime();
      const value: unknown = Reflect.get(current, key);
      return typeof value === "function" ? value.bind(current) : value;
    },
  });
}

function failure({ api, provider, id }: Model<Api>, stopReason: "error" | "aborted", error: unknown): AssistantMessage {
  const errorMessage = messageOf(error);
  return {
    role: "assistant",
    content: [],
    api,
    provider,
    model: id,
    usage: noUsage(),
    stopReason,
    errorMessage,
    timestamp: Date.now(),
  };
}
