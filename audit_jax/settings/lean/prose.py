"""The claims about a theorem, and the sentences in which they are stated."""

from audit_jax.settings.phrasebook import Phrasebook

BOOK = Phrasebook(
    openers=("Here it is", "Consider this theorem", "Take a look", "Read the proof"),
    statements={
        "proved": {
            False: ("Lean rejects it", "The proof is invalid", "It stays unproved"),
            True: ("Lean accepts it", "The proof is valid", "It stands proved"),
        },
        "fault": {
            "none": ("Nothing goes wrong", "Every step checks"),
            "sorry": ("It uses sorry", "A placeholder remains"),
            "unknown name": ("A name is unknown", "Some identifier is undefined"),
            "type mismatch": ("The types differ", "A term is mistyped"),
            "unsolved goals": ("A goal is unsolved", "Goals are left open"),
            "tactic failed": ("A tactic fails", "Some tactic gets stuck"),
        },
    },
)
