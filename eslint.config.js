import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import { basename, resolve } from "node:path";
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

/** The same inside src/engine/. Its own files, which any of these would import as "../name.js", rank with watch/. */
const ENGINE_LAYERS = [["watch"], ["parts"], ["arrows"], ["steps", "feeds"], ["core"]];

/** The folders that `folder` must not import from. */
function notBelow(layers, folder) {
  const depth = layers.findIndex((row) => row.includes(folder));
  return layers
    .slice(0, depth + 1)
    .flat()
    .filter((name) => name !== folder);
}

function inFolders(names) {
  return `^(\\.\\./)+(${names.join("|")})/`;
}

function forbidImports(folder, ...regexes) {
  const patterns = regexes.map((regex) => ({ regex, message: "Imports point down the layers." }));
  return { files: [`src/${folder}/**`], rules: { "no-restricted-imports": ["error", { patterns }] } };
}

const layerRules = [
  ...LAYERS.flat().map((folder) => {
    const hidden = READY_MADE_NODES.includes(folder) ? PRIVATE_TO_NODES : [];
    return forbidImports(folder, inFolders([...notBelow(LAYERS, folder), ...hidden]));
  }),
  // A later setting of a rule replaces an earlier one, so these repeat what the whole engine is forbidden.
  ...ENGINE_LAYERS.slice(1)
    .flat()
    .map((folder) => {
      const above = [...notBelow(LAYERS, "engine"), ...notBelow(ENGINE_LAYERS, folder)];
      return forbidImports(`engine/${folder}`, inFolders(above), "^\\.\\./[^/]+$");
    }),
];

/** The file that an import or re-export loads at run time, if it is one of ours. */
function loadedBy(statement, file) {
  const path = statement.moduleSpecifier?.text;
  if (!path?.startsWith(".") || (statement.importClause ?? statement).isTypeOnly) return undefined;
  return resolve(file, "..", path.replace(/\.js$/, ".ts"));
}

/** Layers rule out cycles between folders, and this those inside one. Imports of types alone do not count. */
const noCycle = {
  create({ filename, report, sourceCode }) {
    const { program, esTreeNodeToTSNodeMap } = sourceCode.parserServices;
    return {
      "ImportDeclaration, ExportAllDeclaration, ExportNamedDeclaration"(node) {
        const reached = new Set([loadedBy(esTreeNodeToTSNodeMap.get(node), filename)]);
        for (const file of reached) {
          const loaded = (file && program.getSourceFile(file)?.statements.map((each) => loadedBy(each, file))) ?? [];
          if (loaded.includes(filename))
            return report({ node, message: `This leads back here, by ${basename(file)}.` });
          for (const next of loaded) reached.add(next);
        }
      },
    };
  },
};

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
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "no-sequences": ["error", { allowInParentheses: false }],
    },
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
  {
    files: ["src/**/*.ts"],
    plugins: { local: { rules: { "no-cycle": noCycle } } },
    rules: { "local/no-cycle": "error" },
  },
);
