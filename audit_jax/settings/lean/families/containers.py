"""Booleans, lists, options and pairs."""

FAMILIES: dict[str, tuple[str, ...]] = {
    "truth tables": (
        "(A B : Bool)",
        ": (A && B) = (B && A) := by cases A <;> cases B <;> rfl",
        ": (A || B) = (B || A) := by cases A <;> cases B <;> rfl",
        ": (A && (A || B)) = A := by cases A <;> rfl",
    ),
    "boolean negation": (
        "(A B : Bool)",
        ": (!(A && B)) = (!A || !B) := Bool.not_and A B",
        ": (!(A || B)) = (!A && !B) := Bool.not_or A B",
        ": (!A || A || B) = true := by cases A <;> rfl",
    ),
    "boolean hypotheses": (
        "(A B : Bool)",
        "(H : A = true) : (A || B) = true := by simp [H]",
        "(H : A = false) : (A && B) = false := by rw [H]; rfl",
        "(H : A = true) : (A && B) = B := by rw [H]; rfl",
        "(H : A = false) : (B || A) = B := by simp [H]",
    ),
    "conditionals": (
        "(A B : Nat)",
        "(H : A < B) : (if A < B then K else M) = K := if_pos H",
        "(H : ¬A < B) : (if A < B then K else M) = M := if_neg H",
        "(H : A ≤ B) : (if A ≤ B then A else B) = A := by simp [H]",
    ),
    "appending": (
        "(L N : List Nat)",
        ": L ++ [] ++ N = L ++ N := by rw [List.append_nil]",
        ": [] ++ L ++ N = L ++ N := by rw [List.nil_append]",
        ": L ++ N ++ L = L ++ (N ++ L) := by rw [List.append_assoc]",
    ),
    "lengths": (
        "(L N : List Nat)",
        ": (L ++ N).length = N.length + L.length := by simp; omega",
        ": L.length ≤ (L ++ N).length := by simp",
        ": L.length < (K :: N ++ L).length := by simp; omega",
    ),
    "reversal": (
        "(L N : List Nat)",
        ": (L ++ N).reverse = N.reverse ++ L.reverse := by simp",
        "(H : L = N.reverse) : L.reverse = N := by rw [H, List.reverse_reverse]",
        "(H : L = N.reverse) : L.length = N.length := by rw [H, List.length_reverse]",
    ),
    "membership": (
        "(L N : List Nat)",
        "(H : K ∈ L) : K ∈ L ++ N := List.mem_append_left N H",
        "(H : K ∈ N) : K ∈ L ++ N := List.mem_append_right L H",
        "(H : K ∈ L) : K ∈ M :: N ++ L := by simp [H]",
    ),
    "induction on lists": (
        "(L N : List Nat)",
        ": L.map id ++ N = L ++ N := by induction L; rfl; simp",
        ": (L ++ N).sum = L.sum + N.sum := by induction L; simp; simp; omega",
        ": (L ++ N).take L.length = L := by induction L; rfl; simp",
    ),
    "list literals": (
        "(A B : Nat)",
        ": [A, B].reverse = [B, A] := by rfl",
        ": [A, B, K].take 1 = [A] := by rfl",
        ": [A, B].sum = B + A := by simp; omega",
    ),
    "options": (
        "(O : Option Nat) (A B : Nat)",
        "(H : O = some A) : O.getD B = A := by rw [H]; rfl",
        "(H : O = none) : O.getD B = B := by rw [H]; rfl",
        "(H : O = some A) : O.getD 0 + B = A + B := by simp [H]",
    ),
    "constructors": (
        "(A B : Nat)",
        "(H : some A = some B) : A = B := Option.some.inj H",
        "(H : A + 1 = B + 1) : A = B := Nat.succ.inj H",
        "(H : [A] = [B]) : A = B := (List.cons.inj H).left",
    ),
    "pairs": (
        "(A B : Nat)",
        "(H : (A, K) = (B, K)) : A = B := congrArg Prod.fst H",
        "(H : (K, A) = (K, B)) : A = B := congrArg Prod.snd H",
        "(H : A = B) : (A, K).fst = (M, B).snd := by assumption",
    ),
}
