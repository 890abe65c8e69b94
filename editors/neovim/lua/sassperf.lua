-- Starts `sassperf lsp` for SASS listings, PTX and CUDA source.
local M = {}

-- Stylesheets share the suffix .sass, so only the content can tell.
local LISTING = { "code for sm_%d", "%.headerflags", "/%*%x%x%x%x%*/%s+[@%u]", "%u[%u%d_.]+ +U?R[%dZ]+, " }
local HEAD_LINES = 2000

local function is_listing(buffer)
  for _, line in ipairs(vim.api.nvim_buf_get_lines(buffer, 0, HEAD_LINES, false)) do
    for _, pattern in ipairs(LISTING) do
      if line:sub(1, 300):find(pattern) then
        return true
      end
    end
  end
  return false
end

local function show_figures(_, buffer)
  if vim.fn.has("nvim-0.10") == 1 then
    vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
  end
  if vim.lsp.codelens.enable then
    vim.lsp.codelens.enable(true, { bufnr = buffer })
    return
  end
  local function refresh()
    vim.api.nvim_buf_call(buffer, function()
      vim.lsp.codelens.refresh({ bufnr = buffer })
    end)
  end
  vim.api.nvim_create_autocmd({ "BufWritePost", "InsertLeave", "TextChanged" }, { buffer = buffer, callback = refresh })
  vim.schedule(refresh)
end

local client

local function attach(config, buffer)
  if vim.lsp.start then
    vim.lsp.start(config, { bufnr = buffer })
    return
  end
  client = client or vim.lsp.start_client(config)
  if client then
    vim.lsp.buf_attach_client(buffer, client)
  end
end

--- `options.cmd` is the server's command line; the default is { "sassperf", "lsp" }.
function M.setup(options)
  local group = vim.api.nvim_create_augroup("sassperf", {})
  local config = {
    name = "sassperf",
    cmd = options and options.cmd or { "sassperf", "lsp" },
    -- Windows looks for a program in the working folder first, so that must not be the open one.
    cmd_cwd = vim.env.VIMRUNTIME,
    root_dir = vim.fn.getcwd(),
    on_attach = show_figures,
  }
  local function on(event, pattern, action)
    vim.api.nvim_create_autocmd(event, {
      group = group,
      pattern = pattern,
      callback = function(args)
        action(tonumber(args.buf))
      end,
    })
  end
  on({ "BufReadPost", "BufNewFile" }, { "*.cuasm", "*.nvsass" }, function(buffer)
    vim.bo[buffer].filetype = "nvsass"
  end)
  on({ "BufReadPost", "BufNewFile" }, "*.ptx", function(buffer)
    vim.bo[buffer].filetype = "ptx"
  end)
  on({ "BufReadPost", "BufWritePost" }, "*.sass", function(buffer)
    if vim.bo[buffer].filetype ~= "nvsass" and is_listing(buffer) then
      vim.bo[buffer].filetype = "nvsass"
    end
  end)
  on("FileType", { "nvsass", "ptx", "cuda" }, function(buffer)
    attach(config, buffer)
  end)
end

return M
