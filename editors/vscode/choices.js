// What the extension decides, apart from VS Code so that it can be tested without it.

const LISTING = /\bcode for sm_\d|\.headerflags\b|\/\*[0-9a-f]{4}\*\/\s+[@A-Z]|\b[A-Z][A-Z0-9_.]{2,40} +U?R(\d+|Z), /;

function isListing(text) {
  return LISTING.test(text);
}

function serverArguments(flags, trustedFolders, workspaceIsTrusted) {
  const trust = workspaceIsTrusted ? trustedFolders.map((folder) => `--trust=${folder}`) : [];
  return ["lsp", ...trust, ...flags];
}

module.exports = { isListing, serverArguments };
