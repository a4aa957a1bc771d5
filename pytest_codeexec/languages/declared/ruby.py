"""Ruby, with test/unit or Minitest."""

from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest
from pytest_codeexec.languages.syntax import Syntax

# Test frameworks run when the interpreter exits, which is too late for a receipt. Minitest would
# then run again.
_FINISH = """def exit_{{key}}(status = true)
  exit(1) if defined?(Test::Unit::TestCase) && !Test::Unit::AutoRunner.run
  exit(1) if defined?(Minitest::Test) && !Minitest.run
  IO.new(3, autoclose: false).syswrite(%({{key}}["done"]\\n))
  $stdout.flush
  exit!(status.nil? || status) if defined?(Minitest::Test)
  exit(status) unless status.nil?
end
"""
_SCRIPT = "{{code}}\n{{tests}}\nexit_{{key}}(nil)\n"
_EXIT = {
    r"(?<![\w.:@$])exit\b(?![!?:])": "exit_{{key}}",
    r"(?m)^(?=__END__$)": "exit_{{key}}(nil)\n",
}
# RubyGems is half of the start-up, so it is loaded only for a library that needs it.
_GEMS = """Object.autoload(:Gem, "rubygems")
Object.define_method(:require) do |name|
  super(name)
rescue LoadError
  raise if name.start_with?("test/unit/", "power_assert")
  super("rubygems")
  super(name)
end
Object.send(:private, :require)
"""
_RUN = "ruby --disable-gems -I {{home}}/lib -r ./prelude.rb main.rb"

LANGUAGE = Declaration(
    name="ruby",
    aliases=("rb",),
    syntax=Syntax(
        lexer="ruby",
        defines=r"def (?!self\.)(\w+)",
        assigns=r"[$@]?(\w+) ?=(?![=~])",
        imports=r"require\b",
        ending=r"^__END__$",
        reads=r"\b(?:gets|STDIN|stdin|ARGF|readlines)\b",
        goes_on="else|elsif|when|rescue|ensure|end",
        block_end="end",
    ),
    script=Recipe(
        files={"main.rb": _SCRIPT, "prelude.rb": _GEMS + _FINISH}, rewrites=_EXIT, run=_RUN
    ),
    stdin=Recipe(files={"main.rb": "{{code}}", "prelude.rb": _GEMS}, run=_RUN),
    syntax_error=r"main\.rb:(?P<line>\d+): (?P<what>syntax error.*|unterminated .*)",
    out_of_memory=r"NoMemoryError|failed to allocate memory",
    environment={"LANG": "C.UTF-8"},
    install="apt install ruby",
    version="ruby --version",
    locate="""ruby -e 'puts Gem::Specification.find_by_name("test-unit").gem_dir'""",
    self_test=SelfTest(
        code="require 'digest'\nrequire 'prime'\ndef odd_prime(n) n.prime? && n > 2 end",
        tests="require 'test/unit'\nclass TestPrime < Test::Unit::TestCase\n"
        "  def test_it() assert_equal(true, odd_prime(3)) end\nend",
    ),
)
