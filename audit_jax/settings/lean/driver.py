"""The Lean program that checks many theorems in one process, each as if it were alone in a file."""

# One long file would not do: there an open comment swallows the next theorem, and a proof can use an earlier one.
# Lean's environments are immutable, so here every text starts from the same prelude and has a parser of its own.
SOURCE = """\
import Lean.Elab.Frontend
import Lean.Util.CollectAxioms
open Lean Elab

def options : Options := Options.empty
  |>.set `maxErrors (0 : Nat)
  |>.set `autoImplicit false
  |>.set `maxHeartbeats (20000 : Nat)
  |>.set `Elab.async false

def check (prelude_ : Environment) (text : String) : IO String := do
  let input := Parser.mkInputContext text "theorem"
  let start := Parser.whitespace.run input {env := prelude_, options} {} (Parser.mkParserState text)
  let state := (← IO.processCommands input {pos := start.pos} (Command.mkState prelude_ {} options)).commandState
  let messages ← state.messages.toArray.mapM (·.toJson)
  let declared := (← state.env.getLocalConstantInfos (skipTheoremSubDecls := true)).filter (!·.name.isInternal)
  let collect : CoreM _ := declared.flatMapM (collectAxioms ·.name)
  let axioms ← collect.toIO' {fileName := "theorem", fileMap := input.fileMap} {env := state.env}
  let theorems := declared.filter (·.kind == .thm) |>.map (·.name)
  return (Json.mkObj [
    ("text", toJson text), ("messages", toJson messages), ("theorems", toJson theorems), ("axioms", toJson axioms)
  ]).compress

unsafe def main (paths : List String) : IO Unit := do
  enableInitializersExecution
  let prelude_ ← importModules #[{module := `Init}] options (loadExts := true)
  let texts : Array String ← IO.ofExcept (Json.parse (← IO.FS.readFile paths.head!) >>= fromJson?)
  let out ← IO.getStdout
  let say (line : String) := out.putStrLn line *> out.flush
  say "ready"
  let mut running := #[]
  for index in [0:texts.size] do
    while running.size < min texts.size (index + 16) do
      running := running.push (← IO.asTask (check prelude_ texts[running.size]!))
    if let some task := running[index]? then
      say (← IO.ofExcept (← IO.wait task))
"""
READY = "ready"
