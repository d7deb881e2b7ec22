"""Where the public corpora come from: pinned addresses, and the SHA-256 of each file where it is known."""

from typing import NamedTuple


class Origin(NamedTuple):
    url: str  # of the folder that holds the files
    files: dict[str, str | None]  # each file's name, with its SHA-256 if that is known


_JOINT_BERT = "https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data"
_PMB = "https://raw.githubusercontent.com/RikVN/DRS_parsing/190838f9adea2af616eb76156d2e66c8565a6c6e/parsing/layer_data"
SEMTAG_ARCHIVE = "sem-0.1.0.zip"
_SEMTAG = Origin("https://pmb.let.rug.nl/releases", {SEMTAG_ARCHIVE: None})

ORIGINS = {
    "atis": Origin(
        f"{_JOINT_BERT}/atis",
        {
            "train/seq.in": "3a670980841b21ab39088b2595efc17d487cdc45769c075a3e5f9458bba28c7f",
            "train/seq.out": "14c7131bd66562f797dbd7189bc7358f0cf354c6afb0785a9ab973c35b58f34c",
            "train/label": "d0a771547665eecbdf9f96ea015ef07d1f6ee9f063e861020dafabb3c2a04377",
            "dev/seq.in": "c7435b96e7948393608c34819628e863c5338f11ca68e8f896d2cc041d8e17f8",
            "dev/seq.out": "83ccff3e36f83a993f8e5b5b82adf3256076f234abda4d784051381d7ac76922",
            "dev/label": "06957cfe6fdffac84f8280bc3a1f8ca85c85631b363817aa4543aac611f8addf",
            "test/seq.in": "4b2119fc59c37f9398c6605db435d4f467505009e6ee3e5af04fed09f39dc397",
            "test/seq.out": "a4690d6bceadc06876d1ff99bc401744aa981cb321e598ae12a3859d7be53254",
            "test/label": "ce4bfe6590d9498e1078f30b4137d3e8b3e94277b444b26360c0bf2e9e282761",
        },
    ),
    "snips": Origin(
        f"{_JOINT_BERT}/snips",
        {
            "train/seq.in": "04ad1e3f2121d83c6478f9a4b17d2dbdc21d06d6127f73cb7af835ed733f9855",
            "train/seq.out": "fd5f2121d8055827e5d6b3d3bac30f3d7e94e82a5d437751960cbdd9e1b4f6d3",
            "train/label": "bfd7df6cf9dd76c5da5d8b61bc85f90386197bdd3d7510c1d324c051537b962f",
            "dev/seq.in": "64e0f6d8ad8aab3a3828164d7d53731a0993d3ca1aed437ceaca6d3d568d410e",
            "dev/seq.out": "712e6d34feb8d52d208b820a5f8bae6e6ff990f08374507dfde22de389088319",
            "dev/label": "9c1dd041216f647bcfca838aaf1a48eb5781e4404256d31ff07cd38a5436c52f",
            "test/seq.in": "c1e341173fcea2951a8ca371956a6f81c76de87b9583c62eb87edd6158fa3a7c",
            "test/seq.out": "58c07c9097d5e1f78889765c2a535a160f6455b90b3142055c8051847afcca47",
            "test/label": "37a26da3ad079bb41c42c85a3a8f827eb47efec4c5917ce5d08f4b2736e4f830",
        },
    ),
    "semtag": _SEMTAG,
    "semtag-silver": _SEMTAG,
    "pmb-en": Origin(
        f"{_PMB}/4.0.0/en/gold",
        {
            "train.conll": "cdbb6035a71112ad1c0e1707b9a16f7180cc78fe6e5d308f9240ec2da22a3f7a",
            "dev.conll": "ac2abf3c55607a13efea523d258854633b1225d6173031e69bf56023adafc761",
            "test.conll": "1c6c137292ad2cb6750fa2fd22655bb17eb71aa282b9e15b88ba0a11217c83c9",
        },
    ),
    "pmb-de": Origin(
        f"{_PMB}/4.0.0/de/gold",
        {
            "train.conll": "ff09288b3ed4e20e85d576d15ff24f3741d7c1c9c873088355910f676d9aab69",
            "dev.conll": "adb7f60e5f264ca61c27b3ba6953feacc2bd19f34ce261a33a1118e26422f0dd",
            "test.conll": "3d9324f7ca3db8be4cc76bf7aacc70a500de9e78a4be7461e51273897a27a3cf",
        },
    ),
}
