import { Plus, X } from "lucide-react";
import { type ReactElement, type ReactNode, type RefObject, useEffect, useId, useRef, useState } from "react";
import type { Schema } from "../flow/schema.ts";
import { insertIn, setIn } from "../yaml/splice.ts";
import { readTree } from "../yaml/tree.ts";
import { entriesOf, itemsOf, type Path, type Value, valueAt } from "../yaml/value.ts";
import { put, rename, type Writer } from "./board.ts";
import { NameInput, ScalarInput } from "./inputs.tsx";
import { blankFor, choicesOf, type Form, formOf, formOfValue } from "./typing.ts";

/** These are edited on the canvas, and `as` beside the task's name. */
const DRAWN = ["tasks", "edges", "triggers", "finally", "undo", "as"];
const LONG = ["run", "script", "query", "text", "stdin", "body", "description"];
/** The short form of a map is its first required key, but a duration is not an `until`. */
const NO_SHORT_FORM = "until";

interface ValueProps {
  schema: Schema;
  value: Value | undefined;
  path: Path;
  write: Writer;
}

function Remove({ what, onClick }: { what: string; onClick(): void }): ReactElement {
  return (
    <button type="button" className="small quiet" aria-label={`Remove ${what}`} title="Remove" onClick={onClick}>
      <X aria-hidden />
    </button>
  );
}

/** Gives the keyboard to the first control of what has just been added. */
function useFocusOnAdded(): [host: RefObject<HTMLDivElement | null>, added: (key: string | number) => void] {
  const host = useRef<HTMLDivElement>(null);
  const [added, setAdded] = useState<{ key: string }>();
  useEffect(() => {
    const entry = [...(host.current?.children ?? [])].find((child) => child.getAttribute("data-key") === added?.key);
    entry?.querySelector<HTMLElement>("textarea, select:not(.shape), input:not([data-name])")?.focus();
  }, [added]);
  return [host, (key) => setAdded({ key: String(key) })];
}

/** A map with known keys. Those that are required, set or in `shown` have controls, and the rest are offered. */
export function Settings({
  schema,
  value,
  path,
  write,
  shown = [],
  hidden = [],
}: ValueProps & { shown?: string[]; hidden?: string[] }): ReactElement {
  const [opened, setOpened] = useState<string[]>([]);
  const [host, added] = useFocusOnAdded();
  const { properties = {}, required = [] } = schema;
  const keys = Object.keys(properties).filter((key) => !DRAWN.includes(key) && !hidden.includes(key));
  const fixed = [...required, ...shown];
  const isShown = (key: string): boolean =>
    fixed.includes(key) || opened.includes(key) || valueAt(value, [key]) !== undefined;
  const open = (key: string): void => setOpened((before) => (before.includes(key) ? before : [...before, key]));
  const offered = keys.filter((key) => !isShown(key));
  return (
    <div className="settings" ref={host}>
      {keys.filter(isShown).map((key) => (
        <Setting
          key={key}
          name={key}
          schema={properties[key] ?? {}}
          value={valueAt(value, [key])}
          path={[...path, key]}
          write={write}
          isKept={required.includes(key)}
          // Emptying a field removes its key, and must not take the field away.
          onFocus={() => open(key)}
          onRemove={
            fixed.includes(key)
              ? undefined
              : () => {
                  put(write, [...path, key], undefined);
                  setOpened(opened.filter((other) => other !== key));
                }
          }
        />
      ))}
      {offered.length > 0 && (
        <div className="offers">
          {offered.map((key) => (
            <button
              key={key}
              type="button"
              aria-label={`Add ${key}`}
              title={properties[key]?.description}
              onClick={() => {
                open(key);
                added(key);
              }}
            >
              <Plus aria-hidden />
              {key}
            </button>
          ))}
        </div>
      )}
    </div>
  );
}

/** Lets a short form be edited as the map that it stands for, and writes that map only once it needs a second key. */
function throughShortForm({ value, path, write }: ValueProps, main: string): Writer {
  const long = new Map<string, Value>(value === undefined || value === null ? [] : [[main, value]]);
  return (change, isTyped) =>
    write((text, base) => {
      const whole = [...base, ...path];
      const edited = change(setIn(text, whole, long), base);
      const [only, ...others] = entriesOf(valueAt(readTree(edited).value, whole));
      return only?.[0] === main && others.length === 0 && formOfValue(only[1]) === "text"
        ? setIn(text, whole, only[1])
        : edited;
    }, isTyped);
}

interface SettingProps extends ValueProps {
  name: string;
  /** Stands in the place of its name. */
  title?: ReactNode;
  /** Emptied, it stays as empty text. */
  isKept: boolean;
  onFocus?(): void;
  onRemove?(): void;
}

function Setting(props: SettingProps): ReactElement {
  const { name, title, schema, value, path, write, isKept, onFocus, onRemove } = props;
  const id = useId();
  const choices = choicesOf(schema);
  const map = choices.find((choice) => formOf(choice) === "map");
  const first = map?.required?.[0];
  const main = first !== NO_SHORT_FORM && choices.length > 1 && !map?.properties?.env ? first : undefined;
  const forms: Form[] = main ? ["map"] : [...new Set(choices.map(formOf))];
  const form =
    forms.find((each) => value !== undefined && value !== null && each === formOfValue(value)) ?? forms[0] ?? "text";
  const hint = schema.description && <small id={`${id}hint`}>{schema.description.replaceAll("`", '"')}</small>;
  const isShort = main !== undefined && !(value instanceof Map);

  function reshape(next: Form): void {
    const [item] = itemsOf(value);
    const kept = next === "list" && form === "text" && value ? [value] : next === "text" ? item : undefined;
    put(write, path, kept ?? blankFor(choices.find((choice) => formOf(choice) === next) ?? {}));
  }

  return (
    // biome-ignore lint/a11y/useSemanticElements: a legend cannot share its row with controls
    <div className="setting" data-key={name} role="group" aria-label={`${name} setting`} onFocus={onFocus}>
      <div className="setting-head">
        {title ?? (form === "text" ? <label htmlFor={id}>{name}</label> : <span>{name}</span>)}
        {forms.length > 1 && (
          <select
            className="shape"
            aria-label={`Form of ${name}`}
            value={form}
            onChange={({ target }) => reshape(target.value as Form)}
          >
            {forms.map((each) => (
              <option key={each}>{each}</option>
            ))}
          </select>
        )}
        {onRemove && <Remove what={name} onClick={onRemove} />}
      </div>
      {form === "text" ? (
        <>
          <ScalarInput
            id={id}
            aria-label={title ? `Value of ${name}` : undefined}
            aria-describedby={hint ? `${id}hint` : undefined}
            choices={choices.filter((choice) => formOf(choice) === "text")}
            value={value}
            isLong={LONG.includes(name)}
            onChange={(given, isTyped) => put(write, path, given ?? (isKept ? "" : undefined), isTyped)}
          />
          {hint}
        </>
      ) : (
        <>
          {hint}
          {form === "list" ? (
            <List {...props} schema={choices.find(({ items }) => items)?.items ?? {}} />
          ) : map?.properties ? (
            <Settings
              schema={map}
              value={isShort ? new Map(value === undefined ? [] : [[main, value]]) : value}
              path={path}
              write={isShort ? throughShortForm(props, main) : write}
            />
          ) : (
            <Entries {...props} schema={map?.additionalProperties || {}} />
          )}
        </>
      )}
    </div>
  );
}

/** `schema` is an item's. */
function List({ name, schema, value, path, write }: SettingProps): ReactElement {
  const [host, added] = useFocusOnAdded();
  const items = itemsOf(value);
  function add(): void {
    write((text, base) => insertIn(text, [...base, ...path], items.length, blankFor(schema)));
    added(items.length);
  }
  return (
    <div className="items" ref={host}>
      {[...items.entries()].map(([at, item]) => (
        <div key={at} className="item" data-key={at}>
          <ScalarInput
            aria-label={`${name}, item ${at + 1}`}
            choices={choicesOf(schema)}
            value={item}
            onChange={(given, isTyped) => put(write, [...path, at], given ?? "", isTyped)}
          />
          <Remove what={`item ${at + 1} of ${name}`} onClick={() => put(write, [...path, at], undefined)} />
        </div>
      ))}
      <div className="offers">
        <button type="button" aria-label={`Add an item to ${name}`} onClick={add}>
          <Plus aria-hidden />
          item
        </button>
      </div>
    </div>
  );
}

/** A map whose keys are the author's. `schema` is a value's. */
function Entries({ name, schema, value, path, write }: SettingProps): ReactElement {
  const [host, added] = useFocusOnAdded();
  function add(key: string): void {
    if (valueAt(value, [key]) === undefined) put(write, [...path, key], blankFor(schema));
    added(key);
  }
  return (
    <div className="settings" ref={host}>
      {[...entriesOf(value).entries()].map(([at, [key, inner]]) => (
        <Setting
          key={at}
          name={key}
          title={
            <NameInput
              data-name
              aria-label={`Name of ${key}`}
              value={key}
              onEnter={(next) => rename(write, [...path, key], next)}
            />
          }
          schema={schema}
          value={inner}
          path={[...path, key]}
          write={write}
          isKept
          onRemove={() => put(write, [...path, key], undefined)}
        />
      ))}
      <NameInput aria-label={`New name in ${name}`} placeholder="Add a name…" value="" onEnter={add} />
    </div>
  );
}
