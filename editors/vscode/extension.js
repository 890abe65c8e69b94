const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");
const { isListing, serverArguments } = require("./choices");

const LANGUAGES = ["nvidia-sass", "ptx", "cuda-cpp", "cuda"];
const PROJECT_FILES = "**/{sassperf.toml,pyproject.toml,compile_commands.json}";
const HEAD_LINES = 2000;

let client;

async function activate(context) {
  const watcher = vscode.workspace.createFileSystemWatcher(PROJECT_FILES);
  const startIfNeeded = async () => {
    if (!client && vscode.workspace.textDocuments.some((each) => LANGUAGES.includes(each.languageId))) {
      await start(context, watcher);
    }
  };
  const restart = async () => {
    await deactivate();
    await startIfNeeded();
  };
  const opened = async (document) => {
    await claim(document);
    await startIfNeeded();
  };
  context.subscriptions.push(
    watcher,
    vscode.commands.registerCommand("sassperf.restart", restart),
    vscode.workspace.onDidOpenTextDocument(opened),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("sassperf") && restart()),
  );
  await Promise.all(vscode.workspace.textDocuments.map(opened));
}

// Stylesheets share the suffix, so only the content can tell.
async function claim(document) {
  if (document.languageId === "sass" && isListing(document.getText(new vscode.Range(0, 0, HEAD_LINES, 0)))) {
    await vscode.languages.setTextDocumentLanguage(document, "nvidia-sass");
  }
}

async function start(context, watcher) {
  // The settings have machine scope, so a folder's .vscode/settings.json cannot set them.
  const settings = vscode.workspace.getConfiguration("sassperf");
  const server = {
    command: settings.get("path"),
    args: serverArguments(settings.get("arguments"), settings.get("trustedFolders"), vscode.workspace.isTrusted),
    // Windows looks for a program in the working folder first, so that must not be the open one.
    options: { cwd: context.extensionPath },
  };
  const documentSelector = [
    ...LANGUAGES.flatMap((language) => ["file", "untitled"].map((scheme) => ({ language, scheme }))),
    { scheme: "file", pattern: "**/*.{h,hh,hpp,hxx,inl}" },
  ];
  client = new LanguageClient("sassperf", "sassperf", server, { documentSelector, synchronize: { fileEvents: watcher } });
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage("Cannot start `sassperf lsp`. Install sassperf, or set sassperf.path.");
  }
}

async function deactivate() {
  const stopping = client;
  client = undefined;
  if (stopping?.isRunning()) await stopping.stop();
}

module.exports = { activate, deactivate };
