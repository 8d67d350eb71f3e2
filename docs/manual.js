// Lists the ops that a search names, ahead of the theme's results. The theme takes each
// word for a prefix, and so puts `summary_writer` before `sum`.
(() => {
  const manual = new URL(".", document.currentScript.src);
  const box = document.querySelector(".md-search__input");
  const list = document.createElement("ol");
  list.className = "md-search-result__list";
  list.id = "named-ops";
  document.querySelector(".md-search-result__meta").after(list);

  // An op's entry has its names as tags: see make/mkdocs_hook.py.
  const ops = fetch(new URL("search/search_index.json", manual))
    .then((response) => response.json())
    .then((index) => index.docs.filter((entry) => entry.tags));

  function named(entries, query) {
    const name = query.trim().replace(/^(ops|(tf\.)?raw_ops)\.|\(\)$/g, "");
    const loose = name.toLowerCase();
    const fits = [
      (tag) => tag === name,
      (tag) => `tf.${tag}` === name,
      (tag) => tag.toLowerCase() === loose,
      (tag) => tag.toLowerCase().endsWith(`.${loose}`),
    ];
    return new Set(fits.flatMap((fit) => entries.filter(({ tags }) => tags.some(fit))));
  }

  function result({ location, title, text }, place) {
    const item = document.createElement("li");
    item.className = "md-search-result__item";
    // The index holds HTML. The Enter key follows the highest score.
    item.innerHTML = `<a class="md-search-result__link" tabindex="-1">
      <article class="md-search-result__article md-typeset" data-md-score="${1e30 / (place + 1)}">
        <h1>${title}</h1>${text}</article></a>`;
    item.firstChild.href = new URL(location, manual);
    return item;
  }

  async function update() {
    list.replaceChildren(...[...named(await ops, box.value)].map(result));
  }
  box.addEventListener("input", update);
  box.form.addEventListener("reset", () => list.replaceChildren());
})();
