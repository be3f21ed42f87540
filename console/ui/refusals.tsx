import { TriangleAlert, X } from "lucide-react";
import { type ReactElement, useEffect, useState } from "react";

const channel = new EventTarget();

/** For a refusal whose form may be gone from the page. It stays in view until it is dismissed. */
export function announceRefusal(text: string): void {
  channel.dispatchEvent(new CustomEvent("refusal", { detail: text }));
}

export function Refusals(): ReactElement {
  const [texts, setTexts] = useState<string[]>([]);
  useEffect(() => {
    const add = (event: Event): void =>
      setTexts((told) => [...new Set([...told, (event as CustomEvent<string>).detail])]);
    channel.addEventListener("refusal", add);
    return () => channel.removeEventListener("refusal", add);
  }, []);
  return (
    <div className="refusals">
      {texts.map((text) => (
        <p key={text} className="notice bad" role="alert">
          <TriangleAlert aria-hidden />
          <span>{text}</span>
          <button
            type="button"
            className="quiet small"
            aria-label="Dismiss"
            onClick={() => setTexts(texts.filter((other) => other !== text))}
          >
            <X aria-hidden />
          </button>
        </p>
      ))}
    </div>
  );
}
