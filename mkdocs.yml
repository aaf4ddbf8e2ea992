site_name: pipeline
site_dir: build/site
hooks: [tools/site_pages.py]
theme:
  name: material
  font: false # so that the site asks no other host for anything
  features: [navigation.sections, navigation.footer]
extra_css: [site.css]
markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }
validation:
  links: { anchors: warn, unrecognized_links: warn }
  nav: { omitted_files: warn }
not_in_nav: /examples/*
nav:
  - Overview: index.md
  - Start: [installing.md, tutorial-pytorch.md, tutorial-tf-data.md, concepts.md]
  - Kinds of data: [images.md, text.md, tables.md, sound.md, video.md, sources.md, storage.md]
  - Tasks:
      [looking.md, dataloader.md, training.md, resuming.md, caching.md, fast.md, tuning.md, workers.md]
  - Reference:
      [api.md, behaviour.md, compiling.md, libraries.md, porting.md, formats.md, benchmarks.md, architecture.md, changelog.md]
