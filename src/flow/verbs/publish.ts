import { executorKind } from "../../engine/kinds/queued.ts";
import { ANYTHING, about, OBJECT, STRING, settings, TEXT } from "../../expressions/shapes.ts";
import { writtenProblem } from "../../triggers/message/subscription.ts";
import type { Field } from "../read/field.ts";
import { combine, eachValue } from "../values/values.ts";
import type { Verb } from "./verb.ts";

export const publish: Verb = {
  takesSecrets: true,
  shape: () =>
    about(
      "Sends a message to Kafka, NATS JetStream, RabbitMQ or SQS, and succeeds once the broker has confirmed it.",
      settings(
        { url: about("A kafka://, nats:// or amqp:// URL, or that of an SQS queue.", STRING) },
        {
          topic: about("Kafka's topic, NATS's subject, or RabbitMQ's queue. SQS needs none.", TEXT),
          key: about("Messages with one key stay in order.", TEXT),
          headers: about("The message's headers, by name.", OBJECT),
          body: about("Text is sent as it is, and anything else as JSON.", ANYTHING),
        },
      ),
    ),
  compile(setting, { values }) {
    const [url, topic, key, headers, body] = ["url", "topic", "key", "headers", "body"].map((key) => setting.get(key));
    // What is worked out in the run is left to the executor, so that a bad one fails only its task.
    const problem = url?.form === "scalar" && writtenProblem({ url: url.text, topic: topic?.text });
    if (problem) (setting.get(problem.key) ?? setting).report("value.invalid", `${problem.message}.`);
    // 007 goes as it was typed, and an expression may give null for none.
    const optionalText = (field: Field) => (field.hasTemplate ? values.json(field) : values.text(field));
    const input = combine({
      url: url && values.text(url),
      topic: topic && optionalText(topic),
      key: key && optionalText(key),
      headers: headers && (headers.form === "map" ? eachValue(headers, optionalText) : values.object(headers)),
      body: body && values.json(body),
      id: values.taskKey(),
    });
    return { kind: executorKind("publish", input) };
  },
};
