import { deepStrictEqual } from "node:assert";

const jsonBytes = (value) => Buffer.from(JSON.stringify(value));

/** A task of Conductor's. */
export const task = (name, type, inputParameters = {}, more = {}) => ({
  name,
  taskReferenceName: name,
  type,
  inputParameters,
  ...more,
});

/** Each API's requests, as the arguments of a client's `request`. */
function dialect({ suffix, label, saving, startPath, startFields, idOf }) {
  const starting = (name, inputText) => [
    "POST",
    startPath,
    Buffer.from(`${JSON.stringify(startFields(name)).slice(0, -1)},"input":${inputText}}`),
  ];
  return {
    suffix,
    label,
    saving,
    starting,
    save: (client, name, definition) => client.request(...saving(name, definition)),
    start: async (client, name, input = {}) => idOf(await client.request(...starting(name, JSON.stringify(input)))),
  };
}

export const FLOW = dialect({
  suffix: "",
  label: "",
  saving: (name, flow) => [
    "POST",
    "/v1/flows",
    jsonBytes({ file: `${name}.yaml`, source: typeof flow === "string" ? flow : JSON.stringify(flow) }),
  ],
  startPath: "/v1/runs",
  startFields: (flow) => ({ flow }),
  idOf: (text) => JSON.parse(text).id,
});

export const CONDUCTOR = dialect({
  suffix: "-conductor",
  label: ", on Conductor's API",
  saving: (name, workflow) => [
    "POST",
    "/api/metadata/workflow",
    jsonBytes({ name, version: 1, schemaVersion: 2, ownerEmail: "bench@example.com", ...workflow }),
  ],
  startPath: "/api/workflow",
  startFields: (name) => ({ name, version: 1 }),
  idOf: (text) => text,
});

/** A case for each API. `define` gets the API, and a function that picks the flow's or Conductor's of two values. */
export function onBoth(name, title, define) {
  return Object.fromEntries(
    [FLOW, CONDUCTOR].map((api) => [
      name + api.suffix,
      { title: title + api.label, ...define(api, (flow, conductor) => (api === FLOW ? flow : conductor)) },
    ]),
  );
}

/** Saves a definition that takes `data`, and gives the `tag` that it was started with. */
export function saveEcho(client, api, name) {
  const flow = {
    inputs: { tag: {}, data: {} },
    tasks: { rest: { delay: "0ms" } },
    outputs: { tag: "${{ inputs.tag }}" },
  };
  const workflow = { tasks: [task("rest", "NOOP")], outputParameters: { tag: "${workflow.input.tag}" } };
  return api.save(client, name, api === FLOW ? flow : workflow);
}

export function expectSame(subject, actual, expected) {
  const shown = (value) => JSON.stringify(value)?.slice(0, 200);
  try {
    deepStrictEqual(actual, expected);
  } catch {
    throw new Error(`${subject} should be ${shown(expected)}, but is ${shown(actual)}`);
  }
}

export function expectLimit(text, limit) {
  if (!text?.includes(`${limit}=`)) throw new Error(`The limit ${limit} is not named in: ${text?.slice(0, 300)}`);
}
