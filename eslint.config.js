import js from "@eslint/js";
import globals from "globals";

const assets = "src/treequest/vis/assets";

export default [
  { ignores: ["**/*.min.js", ".venv*/", "dist/", "out/"] },
  {
    files: [`${assets}/scripts/*.js`],
    languageOptions: { globals: { ...globals.browser, d3: "readonly", Diff: "readonly", DOMPurify: "readonly" } },
    rules: {
      ...js.configs.recommended.rules,
      eqeqeq: "error",
      "max-len": ["error", 120],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": "error",
      // A state's text must stay text, so nothing may parse a string into the live page.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "html", "write"].map((property) => ({ property })),
      ],
    },
  },
  {
    files: [`${assets}/vendor/update.js`],
    languageOptions: { globals: globals.node },
    rules: js.configs.recommended.rules,
  },
];
