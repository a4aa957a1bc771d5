"""Lua, with luaunit."""

from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest
from pytest_codeexec.languages.syntax import Syntax

# Tests end in `os.exit(lu.LuaUnit.run())`. Only they see the `os` that writes the receipt.
_SCRIPT = """{{code}}
local os = setmetatable({exit = function(status)
  if status == nil or status == 0 or status == true then
    local channel = assert(io.open("/dev/fd/3", "w"))
    channel:write('{{key}}["done"]\\n')
    channel:close()
  end
  os.exit(status)
end}, {__index = os});
(function(...)
{{tests}}
end)(...)
os.exit(0)
"""

LANGUAGE = Declaration(
    name="lua",
    syntax=Syntax(
        lexer="lua",
        defines=r"(?:local )?(?:function (\w+) ?\(|(\w+) ?= ?function\b)",
        assigns=r"local (\w+) ?=",
        reads=r"\bio\.(?:read|lines|stdin)\b",
        goes_on="then|do|else|elseif|until|end",
        block_end="end",
    ),
    script=Recipe(files={"main.lua": _SCRIPT}, run="lua main.lua"),
    stdin=Recipe(files={"main.lua": "{{code}}"}, run="lua main.lua"),
    syntax_error=r"^\S*lua[\d.]*: main\.lua:(?P<line>\d+): (?P<what>.* near .*)\n?\Z",
    out_of_memory=r"not enough memory",
    install="apt install lua5.3 lua-unit",
    version="lua -v",
    self_test=SelfTest(
        code="local function half(n) return n // 2 end",
        tests="lu = require('luaunit')\n"
        "function test_half() lu.assertEquals(half(4), 2) end\n"
        "os.exit(lu.LuaUnit.run())",
    ),
)
