import type { Page } from "playwright-core";

export function partsOf(page: Page) {
  const editor = page.locator(".cm-content");
  return {
    editor,
    text: async () => (await editor.locator(".cm-line").allTextContents()).join("\n"),
    node: (id: string) => page.locator(`.react-flow__node[data-id="${id}"]`),
    press: (name: string) => page.getByRole("button", { name, exact: true }).click(),
    field: (name: string) => page.getByLabel(name, { exact: true }),
    async type(text: string) {
      await editor.press("ControlOrMeta+a");
      await page.keyboard.insertText(text);
    },
  };
}
