// Taking a text out of the page, exactly as it is.
import { element } from "./dom.js";

/** navigator.clipboard would be refused in a notebook's frame, and on a page that came over plain HTTP. */
function copyText(text) {
  const give = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", give);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", give);
  return isCopied;
}

/** Copy and Download for `what`. `read()` resolves to {text, fileName}. */
export function copyButtons(what, read) {
  const copy = async ({ currentTarget: button }) => {
    button.textContent = copyText((await read()).text) ? "Copied" : "Not allowed";
    button.addEventListener("blur", () => (button.textContent = "Copy"), { once: true });
  };
  const download = async () => {
    const { text, fileName } = await read();
    const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    element("a", { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  };
  const button = (verb, onclick) => element("button", { ariaLabel: `${verb} ${what}`, onclick }, verb);
  return element("span.choices.copy", {}, button("Copy", copy), button("Download", download));
}
