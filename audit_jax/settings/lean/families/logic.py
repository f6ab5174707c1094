"""Propositions, quantifiers and equality."""

# ruff: noqa: RUF001 (Lean's own symbols)

FAMILIES: dict[str, tuple[str, ...]] = {
    "projection": (
        "(P Q R : Prop)",
        "(H : P ∧ Q ∧ R) : P := H.left",
        "(H : P ∧ Q ∧ R) : Q := H.right.left",
        "(H : P ∧ Q ∧ R) : R := H.right.right",
        "(H : (P ∧ Q) ∧ R) : Q := H.left.right",
    ),
    "pairing": (
        "(P Q : Prop)",
        "(H : P) (G : Q) : P ∧ Q := And.intro H G",
        "(H : P) (G : Q) : Q ∧ P := And.intro G H",
        "(H : P) (G : Q) : P ∧ Q := by constructor; exact H; exact G",
        "(H : P) (G : Q) : Q ∧ P := by constructor; exact G; exact H",
    ),
    "injection": (
        "(P Q : Prop)",
        "(H : P) : P ∨ Q := Or.inl H",
        "(H : Q) : P ∨ Q := Or.inr H",
        "(H : P) : P ∨ Q := by left; exact H",
        "(H : Q) : P ∨ Q := by right; assumption",
    ),
    "symmetry": (
        "(P Q : Prop)",
        "(H : P ∧ Q) : Q ∧ P := And.intro H.right H.left",
        "(H : P ∨ Q) : Q ∨ P := Or.elim H Or.inr Or.inl",
        "(H : P ↔ Q) : Q ↔ P := Iff.intro H.mpr H.mp",
    ),
    "case analysis": (
        "(P Q : Prop)",
        "(H : P ∨ Q) (G : P → Q) : Q := Or.elim H G id",
        "(H : P ∨ Q) (G : Q → P) : P := Or.elim H id G",
        "(H : P ∨ Q) (G : ¬P) : Q := by cases H; contradiction; assumption",
    ),
    "chaining": (
        "(P Q R : Prop)",
        "(H : P → Q) (G : Q → R) : P → R := fun I => G (H I)",
        "(H : Q → R) (G : P → Q) : P → R := fun I => H (G I)",
        "(H : P → Q) (G : Q → R) : P → R := by intro I; apply G; exact H I",
    ),
    "currying": (
        "(P Q R : Prop)",
        "(H : P → Q → R) (G : P ∧ Q) : R := H G.left G.right",
        "(H : P → Q → R) (G : Q ∧ P) : R := H G.right G.left",
        "(H : P ∧ Q → R) (G : P) : Q → R := fun I => H (And.intro G I)",
    ),
    "contraposition": (
        "(P Q : Prop)",
        "(H : P → Q) (G : ¬Q) : ¬P := by intro I; exact G (H I)",
        "(H : ¬Q) (G : P → Q) : ¬P := by intro I; exact H (G I)",
        "(H : P → ¬Q) (G : Q) : ¬P := by intro I; exact H I G",
    ),
    "absurdity": (
        "(P Q : Prop)",
        "(H : P) (G : ¬P) : Q := absurd H G",
        "(H : ¬P) (G : P) : Q := absurd G H",
        "(H : ¬P) (G : P) : Q := by contradiction",
        "(H : ¬P) (G : Q) : Q := by assumption",
    ),
    "equivalence": (
        "(P Q : Prop)",
        "(H : P ↔ Q) (G : P) : Q := H.mp G",
        "(H : P ↔ Q) (G : Q) : P := H.mpr G",
        "(H : P ↔ Q) (G : Q) : P := by rw [H]; exact G",
    ),
    "de Morgan": (
        "(P Q : Prop)",
        "(H : ¬(P ∨ Q)) : ¬P := fun G => H (Or.inl G)",
        "(H : ¬(P ∨ Q)) : ¬Q := fun G => H (Or.inr G)",
        "(H : ¬P) : ¬(P ∧ Q) := fun G => H G.left",
        "(H : ¬Q) : ¬(P ∧ Q) := fun G => H G.right",
    ),
    "excluded middle": (
        "(P Q : Prop)",
        "(H : Q) : P ∨ ¬P ∧ Q := by simp [H, Classical.em]",
        "(H : ¬¬P) : P ∨ Q := by left; exact Classical.not_not.mp H",
        "(H : ¬¬Q) : P ∨ Q := by right; exact Classical.not_not.mp H",
    ),
    "instantiation": (
        "(F : Nat → Prop) (A B : Nat)",
        "(H : ∀ X, F X) : F (A + B) := H (A + B)",
        "(H : ∀ X, F X) : F (A * B) := H (A * B)",
        "(H : ∀ X, F X) : F A ∨ F B := Or.inr (H B)",
    ),
    "universals": (
        "(P Q : Nat → Prop)",
        "(H : ∀ X, P X ∧ Q X) : P K := (H K).left",
        "(H : ∀ X, P X ∧ Q X) : Q K := (H K).right",
        "(H : ∀ X, P X) : P K ∨ Q M := Or.inl (H K)",
    ),
    "witnesses": (
        "(A B : Nat)",
        ": ∃ X, X + B = B + A := by exists A; omega",
        ": ∃ X, A * X = B * A := by exists B; rw [Nat.mul_comm]",
        ": ∃ X, A < X + B := by exists A + 1; omega",
    ),
    "existentials": (
        "(F : Nat → Prop)",
        "(H : F K) (G : F M) : ∃ X, F X := Exists.intro K H",
        "(H : F M) (G : F K) : ∃ X, F X := Exists.intro K G",
        "(H : ∀ X, F X) (G : F K) : ∃ X, F X := Exists.intro M (H M)",
    ),
    "equality": (
        "(A B C : Nat)",
        "(H : A = B) (G : B = C) : A = C := Eq.trans H G",
        "(H : B = C) (G : A = B) : A = C := Eq.trans G H",
        "(H : B = A) (G : B = C) : A = C := Eq.trans H.symm G",
        "(H : A = B) (G : B = C) : A = C := by rw [H, G]",
    ),
    "congruence": (
        "(F : Nat → Nat) (A B : Nat)",
        "(H : A = B) : F A = F B := congrArg F H",
        "(H : A = B) : F B = F A := congrArg F H.symm",
        "(H : F A = B) : F (F A) = F B := by rw [H]",
    ),
}
