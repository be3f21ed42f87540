import { member } from "../../../expressions/json.ts";
import { checkSignatures, checkTime, hmacOf, notSigned, sha256Of } from "../proof.ts";
import { headerOf, type Scheme } from "./scheme.ts";

const TIME = "x-slack-request-timestamp";

export const slack: Scheme = {
  verify(request, secret, nowMs) {
    const [time, signature] = [headerOf(request, TIME), headerOf(request, "x-slack-signature")];
    if (!time || !signature) throw notSigned("X-Slack-Request-Timestamp and X-Slack-Signature: v0=HEX");
    checkSignatures([signature], `v0=${hmacOf(secret().trim(), `v0:${time}:`, request.body).toString("hex")}`);
    checkTime(time, nowMs);
  },
  deliveryOf(_request, body) {
    const id = member(body, "event_id");
    return typeof id === "string" ? id : undefined;
  },
  // Commands and clicks have no id. Slack sends each once, so the same signed bytes again are a replay.
  repeatIdOf: (request, delivery) => delivery || sha256Of(`${headerOf(request, TIME)}:`, request.body).toString("hex"),
  handshakeOf(_request, body) {
    if (member(body, "ssl_check") === "1") return { name: "Slack's ssl_check", reply: {} };
    if (member(body, "type") !== "url_verification") return undefined;
    return { name: "Slack's url_verification", reply: { body: { challenge: member(body, "challenge") ?? null } } };
  },
  // Commands and clicks come as forms. Slack shows their user any body, and an error for any status but 200.
  replyTo: (request) => (/x-www-form-urlencoded/i.test(headerOf(request, "content-type") ?? "") ? {} : undefined),
};
