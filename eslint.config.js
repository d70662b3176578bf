import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import tseslint from "typescript-eslint";

/** The folders of src/, top first. A folder may import only from rows below its own. */
const LAYERS = [
  ["cli"],
  ["inspector", "observers"],
  ["files", "web", "shell"],
  ["run"],
  ["durable"],
  ["workers"],
  ["engine"],
  ["flow"],
  ["graph"],
  ["components"],
  ["codec", "text"],
  ["errors", "support"],
];
/** Ready-made nodes reach these layers only through the package's public entry points. */
const PRIVATE_TO_NODES = ["run", "durable", "workers", "engine", "flow"];
const READY_MADE_NODES = LAYERS[2];

const layerRules = LAYERS.flatMap((row, depth) =>
  row.map((folder) => {
    const above = LAYERS.slice(0, depth + 1).flat();
    const hidden = READY_MADE_NODES.includes(folder) ? PRIVATE_TO_NODES : [];
    const forbidden = [...above, ...hidden].filter((name) => name !== folder);
    const patterns = [{ regex: `^(\\.\\./)+(${forbidden.join("|")})/`, message: "Imports point down the layers." }];
    return { files: [`src/${folder}/**`], rules: { "no-restricted-imports": ["error", { patterns }] } };
  }),
);

export default defineConfig(
  { ignores: ["dist", "**/node_modules"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ["**/*.ts", "**/*.tsx"],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/consistent-type-imports": ["error", { fixStyle: "inline-type-imports" }],
      "@typescript-eslint/no-import-type-side-effects": "error",
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
    },
  },
  {
    files: ["src/**/*.ts"],
    rules: { "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }] },
  },
  {
    // The engine makes closures for each item, and each holds a whole flow.
    files: ["src/engine/**/*.ts"],
    ignores: ["src/engine/watch/**"],
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector: ":matches(AssignmentExpression[left.type=MemberExpression], PropertyDefinition) > :function",
          message:
            "V8 puts a function written straight into a property in the old generation, where it keeps all that it " +
            "refers to alive until a full collection. Name it first, or bind a method.",
        },
      ],
    },
  },
  {
    // Tests carry no annotations, and hand the product wrong values on purpose.
    files: ["test/**/*.ts"],
    rules: Object.fromEntries(
      ["argument", "assignment", "call", "member-access", "return"]
        .map((kind) => `no-unsafe-${kind}`)
        .concat("require-await", "no-explicit-any", "only-throw-error", "prefer-promise-reject-errors")
        .map((rule) => [`@typescript-eslint/${rule}`, "off"]),
    ),
  },
  layerRules,
);
