import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".tools/", "bin/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: { ...globals.browser, ...globals.webextensions } },
    rules: {
      eqeqeq: "error",
      "max-lines": ["error", 500],
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
