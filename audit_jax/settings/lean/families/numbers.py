"""Arithmetic, order and divisibility, in Nat and Int."""

# ruff: noqa: RUF001 (Lean's own symbols)

FAMILIES: dict[str, tuple[str, ...]] = {
    "commutativity": (
        "(A B : Nat)",
        ": A + B = B + A := Nat.add_comm A B",
        ": A * B = B * A := Nat.mul_comm A B",
        ": min A B = min B A := Nat.min_comm A B",
        ": max A B = max B A := Nat.max_comm A B",
    ),
    "associativity": (
        "(A B C : Nat)",
        ": A + B + C = A + (B + C) := by rw [Nat.add_assoc]",
        ": A * B * C = A * (B * C) := by rw [Nat.mul_assoc]",
        ": A + B + C = B + (A + C) := by rw [Nat.add_comm A, Nat.add_assoc]",
        ": A * B * C = B * (A * C) := by rw [Nat.mul_comm A, Nat.mul_assoc]",
    ),
    "distributivity": (
        "(A B : Nat)",
        ": K * (A + B) = K * A + K * B := by rw [Nat.mul_add]",
        ": (A + B) * K = A * K + B * K := by rw [Nat.add_mul]",
        ": K * (A + B) = K * B + K * A := by rw [Nat.mul_add, Nat.add_comm]",
    ),
    "identities": (
        "(A B : Nat)",
        ": 0 + A + B = B + A := by rw [Nat.zero_add, Nat.add_comm]",
        ": 1 * A * B = B * A := by rw [Nat.one_mul, Nat.mul_comm]",
        ": A * 1 + B = B + A := by rw [Nat.mul_one, Nat.add_comm]",
    ),
    "linear equations": (
        "(A B : Nat)",
        "(H : A + K = B + K) : A = B := by omega",
        "(H : K * A = K * B) : B = A := by omega",
        "(H : A = B + K) : B < A := by omega",
        "(H : A + B = 0) : A = 0 := by omega",
    ),
    "subtraction": (
        "(A B : Nat)",
        ": A + B - B = A := Nat.add_sub_cancel A B",
        ": A - B ≤ A := Nat.sub_le A B",
        "(H : B ≤ A) : A - B + B = A := Nat.sub_add_cancel H",
    ),
    "transitivity": (
        "(A B C : Nat)",
        "(H : A ≤ B) (G : B ≤ C) : A ≤ C := Nat.le_trans H G",
        "(H : A < B) (G : B < C) : A < C := Nat.lt_trans H G",
        "(H : B ≤ C) (G : A ≤ B) : A ≤ C := Nat.le_trans G H",
        "(H : B ≤ C) (G : A < B) : A < C := Nat.lt_of_lt_of_le G H",
    ),
    "strict order": (
        "(A B : Nat)",
        "(H : A < B) : A ≤ B := by apply Nat.le_of_lt; exact H",
        "(H : A < B) : A ≠ B := by apply Nat.ne_of_lt; exact H",
        "(H : A ≤ B) : A < B + 1 := by apply Nat.lt_succ_of_le; assumption",
    ),
    "antisymmetry": (
        "(A B : Nat)",
        "(H : A ≤ B) (G : B ≤ A) : A = B := Nat.le_antisymm H G",
        "(H : A ≤ B) (G : B ≤ A) : B = A := Nat.le_antisymm G H",
        "(H : A ≤ B) (G : A ≠ B) : A < B := Nat.lt_of_le_of_ne H G",
    ),
    "monotonicity": (
        "(A B : Nat)",
        "(H : A ≤ B) : A + K ≤ B + K := Nat.add_le_add_right H K",
        "(H : A ≤ B) : K + A ≤ K + B := Nat.add_le_add_left H K",
        "(H : A ≤ B) : K * A ≤ K * B := Nat.mul_le_mul_left K H",
        "(H : A < B) : A + K < B + K := Nat.add_lt_add_right H K",
    ),
    "extremes": (
        "(A B : Nat)",
        ": min A B ≤ A := Nat.min_le_left A B",
        ": min A B ≤ B := Nat.min_le_right A B",
        ": A ≤ max A B := Nat.le_max_left A B",
        ": B ≤ max A B := Nat.le_max_right A B",
    ),
    "bounds": (
        "(A B : Nat)",
        "(H : A < K) (G : B ≤ A) : B < K := by omega",
        "(H : A + B ≤ K) : A ≤ K := by omega",
        "(H : max A B < K) : min A B < K := by omega",
    ),
    "remainders": (
        "(A B : Nat)",
        ": (A + K * B) % K = A % K := by simp",
        "(H : A = K * B) : A % K = 0 := by omega",
        "(H : K ≤ B) : A % K < B := by omega",
    ),
    "division": (
        "(A B : Nat)",
        "(H : A = K * B) : A / K = B := by simp [H]",
        "(H : A ≤ B) : A / K ≤ B := by omega",
        "(H : A < K * B) : A / K < B := by omega",
    ),
    "multiples": (
        "(A B : Nat)",
        ": A ∣ A * B := Nat.dvd_mul_right A B",
        ": A ∣ B * A := Nat.dvd_mul_left A B",
        ": A ∣ B * A := by exists B; rw [Nat.mul_comm]",
    ),
    "divisibility": (
        "(A B C : Nat)",
        "(H : A ∣ B) (G : B ∣ C) : A ∣ C := Nat.dvd_trans H G",
        "(H : A ∣ B) (G : A ∣ C) : A ∣ B + C := Nat.dvd_add H G",
        "(H : A ∣ B) (G : A ∣ C) : A ∣ C + B := Nat.dvd_add G H",
    ),
    "common divisors": (
        "(A B : Nat)",
        ": Nat.gcd A B ∣ A := by apply Nat.gcd_dvd_left",
        ": Nat.gcd A B ∣ B := by apply Nat.gcd_dvd_right",
        ": Nat.gcd A B = Nat.gcd B A := by apply Nat.gcd_comm",
    ),
    "powers": (
        "(A B : Nat)",
        ": K ^ (A + B) = K ^ A * K ^ B := by rw [Nat.pow_add]",
        ": K ^ (A * B) = (K ^ A) ^ B := by rw [Nat.pow_mul]",
        ": A ^ (B + 1) = A * A ^ B := by rw [Nat.pow_succ, Nat.mul_comm]",
    ),
    "negation": (
        "(A B : Int)",
        ": -A * B = -(B * A) := by rw [Int.neg_mul, Int.mul_comm]",
        ": A * -B = -(A * B) := by rw [Int.mul_neg]",
        ": -(A + B) = -B + -A := by rw [Int.neg_add, Int.add_comm]",
    ),
    "integer order": (
        "(A B : Int)",
        "(H : A < B) : -B < -A := by omega",
        "(H : A ≤ B) : 0 ≤ B - A := by omega",
        "(H : A < B) : A + 1 ≤ B := by assumption",
    ),
    "substitution": (
        "(A B : Int)",
        "(H : A = B) : A + K = K + B := by rw [H, Int.add_comm]",
        "(H : A = B) : K * A = K * B := by rw [H]",
        "(H : A = B) : A - B = 0 := by rw [H]; simp",
    ),
    "induction on numbers": (
        "(A B : Nat)",
        ": A ≤ B + A := by induction A; simp; omega",
        ": A * 0 ≤ B := by induction A; simp; simp",
        ": 1 ^ A * B = B := by induction A; simp; simp",
    ),
}
