import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import ts from "typescript-eslint";

export default ts.config(
  { ignores: ["lib", "*.mjs"] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    plugins: { hooks },
    rules: {
      "hooks/rules-of-hooks": "error",
      // For an effect that must run on one change only, there is `useOnChange`.
      "hooks/exhaustive-deps": "error",
      eqeqeq: ["error", "always", { null: "ignore" }],
      // Reports hold users' text, and are shown in notebooks that are not trusted.
      "no-restricted-syntax": [
        "error",
        {
          selector:
            ":matches(Identifier, JSXIdentifier)[name=/^(dangerouslySetInnerHTML|innerHTML|outerHTML|insertAdjacentHTML)$/]",
          message: "Render text as text.",
        },
      ],
    },
  },
);
