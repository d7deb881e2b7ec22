"""The 73 universal semantic tags and their 13 meta-tags (Abzianidze and Bos 2017)."""

from collections.abc import Iterable

_GROUPS = {
    "ANA": "PRO DEF HAS REF EMP",
    "ACT": "GRE ITJ HES QUE",
    "ATT": "QUC QUV COL IST SST PRI DEG INT REL SCO",
    "COM": "EQU MOR LES TOP BOT ORD",
    "UNE": "CON ROL GRP",
    "DXS": "DXP DXT DXD",
    "LOG": "ALT XCL NIL DIS IMP AND",
    "MOD": "NOT NEC POS",
    "DSC": "SUB COO APP BUT",
    "NAM": "PER GPE GPO GEO ORG ART HAP UOM CTC URL LIT NTH",
    "EVE": "EXS ENS EPS EXG EXT",
    "TNS": "NOW PST FUT PRG PFT",
    "TIM": "DAT DOM YOC DOW MOY DEC CLO",
}
META_TAGS = {tag: meta_tag for meta_tag, tags in _GROUPS.items() for tag in tags.split()}


def are_semtags(labels: Iterable[str]) -> bool:
    """Whether most labels are sem-tags. Releases of the corpus use a few more, which have no meta-tag."""
    distinct = set(labels)
    return 2 * len(distinct & META_TAGS.keys()) > len(distinct)
