import tseslint from "typescript-eslint";

export default tseslint.config(...tseslint.configs.strictTypeChecked, {
  rules: { "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }] },
  languageOptions: { parserOptions: { projectService: true } },
});
