"""WordLlama's tokens, against the library that defines them."""

from importlib.metadata import distribution

from tokenizers import Tokenizer

from nightfold.language.vocabulary import bundled
from nightfold.query.search.byte_pairs import BytePairs


def test_words_are_split_as_the_tokenizer_splits_them():
    file = distribution("wordllama").locate_file("wordllama/tokenizers/l2_supercat_tokenizer_config.json")
    own, theirs = BytePairs(file), Tokenizer.from_file(str(file)).compile()
    words = [word for word in bundled("demo.toml").split() if word.isascii() and word.isalpha()]
    for word in [*words, "a", "a" * 40, "zqxjkv", "hahahahah"]:
        assert own.ids(word) == list(theirs.encode(word, add_special_tokens=False).ids)
