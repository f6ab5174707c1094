"""Verifier-coupled reasoning: trains each variant on a setting, and climbs the ladder."""

from audit_jax.config.coupling_fields import CouplingConfig
from audit_jax.coupling import released
from audit_jax.coupling.inputs import Inputs
from audit_jax.coupling.sweep import Sweep
from audit_jax.coupling.variants import must_be_made_again
from audit_jax.data.results import Results
from audit_jax.experiments import outputs
from audit_jax.storage import recipes
from audit_jax.storage.run_folder import TRAINING_OUTLIVES, RunFolder


def run(config: CouplingConfig, folder: RunFolder, until: str | None) -> Results | None:
    inputs, resumed = released.resume(Inputs.of(config, outputs.identity), folder)
    outdated = released.outdated_seeds(inputs, folder, resumed)
    for seed in config.seeds:
        corpus = resumed.get(folder.seed(seed)) or inputs.corpus(inputs.setting(seed))
        sweep = Sweep(config, inputs.checkpoint, corpus, seed, folder.seed(seed))
        sweep.require_possible()
        with folder.working_on(seed) as seed_folder:
            outputs.claim_seed(config, folder, inputs.identity, seed, corpus.version, outdated, must_be_made_again)
            outdated = []
            examples = sweep.write_examples()
            if until:
                print(f"Wrote {examples}")
                continue
            results = sweep.run(recipes.of_seed(seed_folder, without=TRAINING_OUTLIVES))
            recipes.mark_finished(seed_folder, results)
    return None if until else outputs.publish(config, folder, inputs.identity, **inputs.provenance)
