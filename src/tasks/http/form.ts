import { randomUUID } from "node:crypto";

export const FORM_TYPE = /^\s*(application\/x-www-form-urlencoded|multipart\/form-data)\s*(;|$)/i;

/** A form's body, and the content type to send it under, which for a multipart one must name the boundary. */
export function encodeForm(fields: [name: string, value: string][], type: string): { type: string; text: string } {
  if (!/^\s*multipart/i.test(type)) return { type, text: new URLSearchParams(fields).toString() };
  // `FormData` would change the line breaks in values.
  const boundary = randomUUID();
  const parts = fields.map(
    ([name, value]) =>
      `--${boundary}\r\nContent-Disposition: form-data; name="${name.replace(/["\r\n]/g, encodeURIComponent)}"\r\n\r\n${value}\r\n`,
  );
  return { type: `multipart/form-data; boundary=${boundary}`, text: `${parts.join("")}--${boundary}--\r\n` };
}
