import ts from "typescript";

/**
 * Compiles `files` and lists the errors in those sources that `isChecked` accepts.
 *
 * @param {string[]} files
 * @param {object} compilerOptions As in a tsconfig.json in `folder`.
 * @param {string} folder
 * @param {(file: string) => boolean} isChecked
 */
export function typeErrors(files, compilerOptions, folder, isChecked) {
  // The file's name is only where `types` and `paths` are looked up from.
  const config = { compilerOptions, files };
  const parsed = ts.parseJsonConfigFileContent(
    config,
    ts.sys,
    folder,
    {},
    `${folder}/tsconfig.json`,
  );
  const program = ts.createProgram(parsed.fileNames, parsed.options);
  const sources = program.getSourceFiles().filter(({ fileName }) => isChecked(fileName));
  return [
    ...parsed.errors,
    ...program.getOptionsDiagnostics(),
    ...sources.flatMap((source) => program.getSyntacticDiagnostics(source)),
    ...sources.flatMap((source) => program.getSemanticDiagnostics(source)),
  ].map(({ file, start = 0, messageText }) => ({
    file: file?.fileName,
    line: file ? file.getLineAndCharacterOfPosition(start).line + 1 : 0,
    message: ts.flattenDiagnosticMessageText(messageText, "\n"),
  }));
}
