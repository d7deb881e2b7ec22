"""From a trained model to a checked export."""

import json
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from safetensors.numpy import load, save
from tokenizers import Tokenizer

import hf_slu
from hf_slu.exporting.comparing import Differences, differences, likeness, probes, token_states
from hf_slu.exporting.encoder import encoder_of
from hf_slu.exporting.network import network_of
from hf_slu.exporting.quantizing import Products, quantize
from hf_slu.exporting.standalone import write_standalone
from hf_slu.exporting.tables import narrowed, tables_of
from hf_slu.exporting.vocabulary import needed_scripts, trimmed
from hf_slu.model_folder import CONFIG_FILE, replacing_model, whole_model
from hf_slu.modeling.base import SluModel
from hf_slu.modeling.models import BertLstmCrfForTokenClassification
from hf_slu.modeling.opening import open_model, tagger_of
from hf_slu.modeling.tokenization import SluTokenizer, preprocessor_of
from hf_slu.runtime import export_folder as files
from hf_slu.runtime.onnx_backend import open_export
from hf_slu.tagging.tagger import Tagger
from hf_slu.values.schema import SCHEMA_FILE

_OF_TORCH = ("architectures", "auto_map", "custom_pipelines", "encoder_config", "id2label", "label2id", "_name_or_path")
# Past this many bytes, weights get a file of their own. It is mapped, so subwords that no text has take no memory.
_LARGEST_GRAPH = 50_000_000
_LEAST_LIKENESS = 0.98


class Report(NamedTuple):
    differences: Differences  # between the model and what was written
    megabytes: float  # of the networks
    unquantized_megabytes: float
    config: dict[str, Any]  # what `config.json` has under `export`


def export(
    name: str, output_dir: Path, quantized: bool = False, texts: Sequence[str] = (), trim_vocabulary: bool = False
) -> Report:
    """The export is compared with the model on `texts` and on made-up ones, and is not written if it differs."""
    model, tokenizer = open_model(name)
    original, has_encoder = tagger_of(model.float(), tokenizer), isinstance(model, BertLstmCrfForTokenClassification)
    vocabulary, rows, scripts = original.preprocessor.words.backend, None, None
    if trim_vocabulary:
        if not has_encoder:
            raise ValueError("--trim_vocabulary is for a model with an encoder. This one has only its data's words.")
        if not (model.config.scripts or texts):
            raise ValueError("This model does not record its data's scripts. Give texts in them with --check_file.")
        scripts = needed_scripts(original.preprocessor, texts).union(model.config.scripts)
        vocabulary, rows = trimmed(original.preprocessor, scripts, [tokenizer.pad_token_id, tokenizer.unk_token_id])
    made_up = probes(original, scripts)
    with replacing_model(output_dir) as folder:
        config = _write_tagger(folder, model, tokenizer, vocabulary)
        config["export"]["scripts"] = None if scripts is None else sorted(scripts)
        write_standalone(folder, {**config, "export": {**config["export"], "quantized": quantized}})
        outdated = _outdated(output_dir, folder)
        graphs = {files.NETWORK_FILE: network_of(model)}
        if has_encoder:
            graphs[files.ENCODER_FILE] = encoder_of(model, rows)
        size = unquantized_size = _write_graphs(folder, graphs, config)
        found = differences(original, Tagger(*open_export(folder)), [*texts, *made_up])
        if not found.are_none:
            raise ValueError(
                f"The export differs from the model, and was not written: of {found.texts:,} texts, "
                f"{len(found.other_tags):,} get other tags and {len(found.other_intents):,} another intent or call, "
                f"and scores move by up to {found.largest_gap:.2g}."
            )
        if quantized:
            size = _quantize(folder, graphs, config, made_up)
            found = differences(original, Tagger(*open_export(folder)), texts or made_up)
        outdated -= {str(path.relative_to(folder)) for path in folder.rglob("*")}
    for file in outdated:
        (output_dir / file).unlink(missing_ok=True)
    return Report(found, size / 1e6, unquantized_size / 1e6, config["export"])


def _quantize(folder: Path, graphs: dict[str, onnx.ModelProto], config: dict[str, Any], texts: list[str]) -> int:
    """An encoder computes in integers if its states on the texts stay near those that it has now."""
    exact = token_states(folder, texts) if files.ENCODER_FILE in graphs else None
    (folder / files.TABLES_FILE).write_bytes(save(narrowed(load((folder / files.TABLES_FILE).read_bytes()))))
    config["export"]["quantized"] = True
    small = {files.NETWORK_FILE: quantize(graphs[files.NETWORK_FILE], "floats")}
    if exact is None:
        return _write_graphs(folder, small, config)

    def written(products: Products) -> int:
        config["export"]["products"] = products
        encoder = quantize(graphs[files.ENCODER_FILE], products)
        return _write_graphs(folder, {**small, files.ENCODER_FILE: encoder}, config)

    size = written("integers")
    return size if likeness(exact, token_states(folder, texts)) >= _LEAST_LIKENESS else written("blocks")


def _outdated(output_dir: Path, new: Path) -> set[str]:
    """The files that an earlier export there may have, and this one may not. Nothing but an export is replaced."""
    graphs = {f"{name}{ending}" for name in (files.NETWORK_FILE, files.ENCODER_FILE) for ending in ("", ".data")}
    names, old = {CONFIG_FILE, *graphs, *(path.name for path in new.iterdir())}, Path(whole_model(output_dir)[0])
    taken = sorted(name for name in names if (output_dir / name).exists())
    if taken and not files.is_export(old):
        raise ValueError(f"{output_dir} is not an export, and its {taken[0]} would be lost. Choose another folder.")
    with suppress(OSError, ValueError, KeyError, TypeError):  # there is none, or its config is damaged
        code = {str(path.relative_to(output_dir)) for path in output_dir.glob("hf_slu/**/*.py")}
        return graphs | code | {SCHEMA_FILE}.intersection(files.model_files(old))
    return graphs


def _write_tagger(folder: Path, model: SluModel, tokenizer: SluTokenizer, vocabulary: Tokenizer) -> dict[str, Any]:
    """Write all but the networks, and give the config."""
    words, schema = preprocessor_of(tokenizer).words, preprocessor_of(tokenizer).schema
    (folder / files.TOKENIZER_FILE).write_text(vocabulary.to_str(), encoding="utf-8")
    (folder / files.TABLES_FILE).write_bytes(save(tables_of(model)))
    if schema.entries:
        schema.save(folder / SCHEMA_FILE)
    config = {name: value for name, value in model.config.to_dict().items() if name not in _OF_TORCH}
    encoder = getattr(model.config, "encoder_config", None)
    config["export"] = {
        "version": files.EXPORT_VERSION,
        "written_by": hf_slu.__version__,
        "python": "{}.{}".format(*sys.version_info),
        "quantized": False,
        "labels": model.config.labels,
        "words": words.settings.to_json(),
        "pad_id": tokenizer.pad_token_id,
        "unknown_id": tokenizer.unk_token_id,
        "encoder_size": encoder and encoder.hidden_size,
        "hints": preprocessor_of(tokenizer).hints.names,
        "language": schema.language,
        "schema_entries": list(schema.entries),
    }
    return config


def _write_graphs(folder: Path, graphs: dict[str, onnx.ModelProto], config: dict[str, Any]) -> int:
    """Write them, with the config that vouches for every file, and give their size in bytes."""
    for stale in folder.glob("*.onnx*"):
        stale.unlink()
    for name, graph in graphs.items():
        if sum(one.ByteSize() for one in graph.graph.initializer) < _LARGEST_GRAPH:
            onnx.save(graph, folder / name)
        else:
            onnx.save(graph, folder / name, save_as_external_data=True, location=f"{name}.data")
            onnx.load_external_data_for_model(graph, str(folder))  # saving took the weights out
            shutil.copymode(folder / name, folder / f"{name}.data")  # onnx lets none but the owner read it
    written = sorted(folder.glob("*.onnx*"))
    paths = [*written, folder / files.TABLES_FILE, folder / files.TOKENIZER_FILE]
    config["export"]["checksums"] = {path.name: files.checksum(path) for path in paths}
    (folder / CONFIG_FILE).write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
    return sum(path.stat().st_size for path in written)
