import { type Chat, type Context, type Message, said } from "./input.ts";
import { fillVariables, writtenAt } from "./variables.ts";

// Conductor's own words, which a model's answer may depend on.
export const CONTINUE = "Please continue where you left off.";
const ASK_FOR_JSON = "Formatting instruction: return the response as json.";
const FOLLOW_INSTRUCTIONS = "use the instructions given to generate the response.";

/** The messages that the row of an LLM_CHAT_COMPLETE task shows: its own, the history, and what Conductor adds. */
export function shownMessages(chat: Chat, context: Context): Message[] {
  const [{ userInput, promptVariables, jsonOutput }, { history = [], written }] = [chat, context];
  const fill = (text: string, ...keys: (string | number)[]): string =>
    fillVariables(text, promptVariables, context, ...keys);
  const own = chat.messages.map((each, at) => {
    const source = writtenAt(written, "messages", at, "role");
    // A caller's list may have the answers of an earlier run.
    const isAnswer = each.role === "assistant" && source !== each.role;
    return each.message && !isAnswer ? { ...each, message: fill(each.message, "messages", at, "message") } : each;
  });
  if (userInput && !chat.messages.some(({ message }) => message?.includes(userInput)))
    own.push(said("user", fill(userInput, "userInput")));
  const messages = [...own, ...history].filter(({ message, toolCalls }) => message?.trim() || toolCalls?.length);
  if (!messages.some(({ role }) => role === "user")) messages.unshift(said("user", FOLLOW_INSTRUCTIONS));
  if (!["user", "tool"].includes(messages.at(-1)?.role ?? "")) messages.push(said("user", CONTINUE));
  const mentionsJson = messages.some(({ role, message = "" }) => role === "user" && /json/i.test(message));
  return jsonOutput && !mentionsJson ? [...messages, said("user", ASK_FOR_JSON)] : messages;
}

/** All that the model is told. OpenAI's JSON mode needs the word in a message, so `asksForJson` is for that. */
export function conversationOf(chat: Chat, context: Context, asksForJson: boolean): Message[] {
  const field = (["instructions", "promptName", "prompt"] as const).find((name) => chat[name]?.trim());
  const texts = [chat.userInput, ...[...chat.messages, ...(context.history ?? [])].map(({ message }) => message)];
  if (!field && !texts.some((text) => text?.trim()))
    throw new Error("There is nothing to ask the model. Give instructions, a prompt or messages.");
  const instructions = field && fillVariables(chat[field] ?? "", chat.promptVariables, context, field);
  const messages = shownMessages({ ...chat, jsonOutput: chat.jsonOutput && asksForJson }, context);
  if (messages.at(-1)?.role !== "user") messages.push(said("user", CONTINUE));
  return instructions ? [said("system", instructions), ...messages] : messages;
}
