// Runs in a world of its own, which the page's scripts can neither see nor change.
// Roles and names are Chromium's own: `computedRole` and `computedName`.
globalThis.checkfarm ??= (() => {
  const CONTROLS = {
    button: "Button", link: "Link", tab: "Tab", checkbox: "Switch", switch: "Switch",
    radio: "Button", option: "Cell", menuitem: "MenuItem", menuitemcheckbox: "Switch",
    menuitemradio: "MenuItem", slider: "Slider", searchbox: "SearchField", textbox: "TextField",
    spinbutton: "TextField", combobox: "Button", treeitem: "Button",
  };
  const MAY_BE_A_CONTROL =
    "a[href], a[onclick], button, input, select, textarea, summary, option, [role], [contenteditable]";
  const DIALOG = ':is(:modal, [role="dialog"], [role="alertdialog"]):not([aria-modal="false"])';
  const RAISED = 10; // A z-index of a menu or a popover.
  const NOT_TYPED = /^(button|submit|reset|image|checkbox|radio|range|file|color)$/;
  const PICKED = /^(date|time|month|week|datetime-local)$/;
  const GENERATED_ID = /[:«]|\d{3}|(?:\d[a-z]+){2}|^select2-/i;
  // Not "borderLeftColor", which a field's focus ring fades.
  const MOVES = /(transform|translate|scale|opacity|left|right|top|bottom|width|height|margin)(?!.*(color|radius))/i;
  const CLIPPED_AWAY = /^(inset\(([5-9]\d|100)(\.\d+)?%\)|circle\(0(px|%)?[ )])/;
  const ROW = 'tr, li, [role="row"], [role="listitem"]';
  const LOAD_MS = 4000, ANIMATION_MS = 1000, MOST_ELEMENTS = 20000, TALLEST_ROW = 130;

  let touchable = null, placed, painted, written, floating, whole, seen;

  const box = (r, at) => [r.left + at.x, r.top + at.y, r.width, r.height];
  const meet = (a, b) => {
    const x = Math.max(a[0], b[0]), y = Math.max(a[1], b[1]);
    const w = Math.min(a[0] + a[2], b[0] + b[2]) - x, h = Math.min(a[1] + a[3], b[1] + b[3]) - y;
    return w > 1 && h > 1 ? [x, y, w, h] : null;
  };
  const join = (a, b) => {
    const x = Math.min(a[0], b[0]), y = Math.min(a[1], b[1]);
    return [x, y, Math.max(a[0] + a[2], b[0] + b[2]) - x, Math.max(a[1] + a[3], b[1] + b[3]) - y];
  };
  const NOWHERE = [0, 0, 0, 0];
  // What of the page is on the screen, and how far it is zoomed.
  let screen, zoom;
  const measure = () => {
    const v = visualViewport;
    [screen, zoom] = [[v.offsetLeft, v.offsetTop, v.width, v.height], v.scale];
  };
  const inPoints = ([x, y, w, h]) =>
    [x - screen[0], y - screen[1], w, h].map((n) => Math.round(n * zoom));
  // An icon font's glyphs are in the private use area, and say nothing.
  const words = (text) => (text ?? "").replace(/\p{Co}/gu, "").trim();
  const nameOf = (el) => {
    const name = words(el.computedName);
    return /[\p{L}\p{N}]/u.test(name) ? name : words(el.getAttribute("title")) || name;
  };
  const idOf = (el) =>
    el.getAttribute("data-testid") ||
    [el.getAttribute("id"), el.getAttribute("name")].find((id) => id && !GENERATED_ID.test(id));
  const up = (el) => el.assignedSlot ?? el.parentElement ?? el.getRootNode().host;
  const holds = (outer, el) => !!el && (el === outer || holds(outer, up(el)));
  const childrenOf = (el) => {
    if (el.localName === "details" && !el.open) return el.querySelectorAll(":scope > summary");
    const assigned = el.assignedNodes?.();
    return assigned?.length ? assigned : (el.shadowRoot ?? el).childNodes;
  };

  function elementAt(x, y, doc = document) {
    let el = doc.elementFromPoint(x, y);
    for (let inner; (inner = el?.shadowRoot?.elementFromPoint(x, y)) && inner !== el; ) el = inner;
    if (!el?.contentDocument) return el;
    const r = el.getBoundingClientRect();
    return elementAt(x - r.left - el.clientLeft, y - r.top - el.clientTop, el.contentDocument);
  }

  // Bare text in a slot belongs to the host.
  const takes = (el, hit) => holds(el, hit) || hit === el.getRootNode().host ||
    [...(el.labels ?? [])].some((l) => holds(l, hit));

  const spots = ([x, y, w, h]) =>
    [[0.5, 0.5], [0.1, 0.1], [0.9, 0.9]].map(([across, down]) => [x + w * across, y + h * down]);

  function isUncovered(el, frame) {
    return spots(frame).some(([x, y]) => {
      const hit = elementAt(x, y);
      return !hit || takes(el, hit) || holds(hit, el);
    });
  }

  // A colour that lets anything through is computed as "rgba(…)".
  const hasSolidBackground = (style) => style.backgroundColor.startsWith("rgb(");

  function isOpaque(el) {
    for (let each = el; each; each = up(each)) {
      const { opacity, mixBlendMode, filter, maskImage } = getComputedStyle(each);
      if (opacity < 1 || mixBlendMode !== "normal" || /opacity/.test(filter) || maskImage !== "none")
        return false;
    }
    return hasSolidBackground(getComputedStyle(el));
  }

  const isInPopover = (el) => !!el && (el.matches(":popover-open") || isInPopover(up(el)));

  // A finger stops at anything, but the eye only at what is opaque.
  function isPaintedOver(el, at, frame) {
    const root = el.getRootNode();
    return spots(frame).every(([x, y]) => {
      const point = [x - at.x, y - at.y];
      if (root.elementFromPoint(...point) === el) return false;
      const stack = root.elementsFromPoint(...point), depth = stack.indexOf(el);
      // What is outside a modal dialog is left out of the stack, even a popover in front of it.
      if (depth < 0 && isInPopover(el)) return false;
      const above = depth < 0 ? stack.filter((each) => each.matches(":modal")) : stack.slice(0, depth);
      return above.some((each) => !holds(each, el) && isOpaque(each));
    });
  }

  // Asking what is at a point is slow, so only where another element's background overlaps.
  function isCovered([el, at, frame, source]) {
    if (!painted.some(([other, area]) => meet(area, frame) && !holds(other, el))) return false;
    const lines = [...source.getClientRects()].map((r) => meet(box(r, at), at.view));
    return lines.every((line) => !line || isPaintedOver(el, at, line));
  }

  function rowWords(el) {
    let row = el.closest(ROW);
    for (let each = up(el); !row && each?.offsetHeight <= TALLEST_ROW; each = up(each))
      if (each.textContent.trim() !== el.textContent.trim()) row = each;
    return row?.textContent;
  }

  // A page may reword a control or its row without moving it. A counter does so all the time,
  // and is a reason to look again only once.
  const ticking = new WeakSet();
  function meansTheSame(el, name, row) {
    const now = nameOf(el), wordsOf = (text) => text.replace(/\d+/g, "");
    if (wordsOf(now) !== wordsOf(name)) return false;
    if (ticking.has(el) || (now === name && rowWords(el) === row)) return true;
    ticking.add(el);
    return false;
  }

  const placeOf = (el) => String(box(el.getBoundingClientRect(), { x: 0, y: 0 }).map(Math.round));
  const controlAround = (el) => el && (typeOf(el) ? el : controlAround(up(el)));

  function typeOf(el) {
    if (!el.matches(MAY_BE_A_CONTROL)) return null;
    switch (el.localName) {
      case "select": return el.multiple || el.size > 1 ? null : "PickerWheel";
      case "textarea": return "TextView";
      case "summary": return "Button";
      case "input":
        if (NOT_TYPED.test(el.type)) return CONTROLS[el.computedRole] ?? "Button";
        if (el.type === "password" || getComputedStyle(el).webkitTextSecurity !== "none")
          return "SecureTextField";
        return el.type === "search" ? "SearchField" : "TextField";
    }
    if (el.isContentEditable) return "TextView";
    return CONTROLS[el.computedRole] ?? (el.matches("a[href], a[onclick]") ? "Link" : null);
  }

  function valueOf(el, type) {
    if (type === "SecureTextField") return "•".repeat([...el.value].length);
    if (type === "Switch") return (el.checked ?? el.ariaChecked === "true") ? "1" : "0";
    if (type === "PickerWheel") return el.selectedOptions[0]?.label;
    if (type === "Slider") return el.ariaValueText ?? el.ariaValueNow ?? el.value;
    if (/Field|TextView/.test(type) || el.role === "combobox") return el.value ?? el.innerText;
  }

  // `at` says where an element stands: its frame's offset, what scrolling can `reach`, what is in
  // `view` now, and the `run` of inline text that it may continue.
  function add(at, out, node) {
    if (!meet(node.box, at.reach)) return null;
    if (meet(node.box, screen) && !meet(node.box, at.view)) node.hidden = true;
    out.push(node);
    return node;
  }

  const newRun = () => ({ text: "", own: "", frame: null, links: [], parts: [] });

  // A sentence is one text, whatever its markup, with its links inside it.
  function endRun(at, out) {
    const { text, own, frame, links, parts } = at.run;
    if (!text && !links.length) return;
    Object.assign(at.run, newRun());
    const isProse = links.length ? /\p{L}/u.test(own) : words(own);
    const node = { type: "StaticText", box: frame, label: words(text), children: links };
    if (parts.length) written.push([node, parts]);
    if (!(isProse && frame && add(at, out, node))) out.push(...links);
  }

  function addText(node, el, at, style) {
    const run = at.run, isSpace = !node.data.trim();
    if ((isSpace && !run.text) || style.visibility !== "visible") return;
    if (!isSpace) {
      const range = node.ownerDocument.createRange();
      range.selectNodeContents(node);
      const frame = box(range.getBoundingClientRect(), at);
      if (!meet(frame, at.reach)) return;
      run.frame = run.frame ? join(run.frame, frame) : frame;
      if (meet(frame, at.view)) run.parts.push([el, at, frame, range]);
    }
    const isPlain = isSpace || style.webkitTextSecurity === "none";
    const text = isPlain ? node.data : node.data.replace(/\S/g, "•");
    run.text += text;
    run.own += text;
  }

  // Words that a style sheet puts before or after an element. Marks and icons are left out.
  function addGenerated(el, pseudo, at, out) {
    const style = getComputedStyle(el, pseudo), content = style.content;
    if (!content.includes('"') || style.display === "none") return;
    const strings = content.replace(/url\(".*?"\)| \/ ".*"$/g, "").match(/"(\\.|[^"\\])*"/g) ?? [];
    const text = strings.map((each) => each.slice(1, -1)).join("")
      .replace(/\\([\da-f]+ |.)/g, (_, escaped) => (escaped.length > 1 ? " " : escaped));
    if (!/[\p{L}\p{N}]{2}|\p{Lo}|\p{N}/u.test(text) || !drawsWords(style)) return;
    // Its own frame is unknown, so it cannot be a text among the others.
    const node = { type: "Image", box: box(el.getBoundingClientRect(), at), label: words(text) };
    if (add(at, out, node)) written.push([node, [[el, at, node.box, el]]]);
  }

  function drawsWords(style) {
    const isTiny = parseFloat(style.width) <= 1 || parseFloat(style.height) <= 1;
    const isAway = style.position !== "static" && [style.left, style.top].some((n) => parseFloat(n) < -500);
    return style.visibility === "visible" && style.opacity !== "0" && style.fontSize !== "0px" &&
      !(isTiny && style.overflow !== "visible") && !isAway && !CLIPPED_AWAY.test(style.clipPath) &&
      !/^rect\([01]px/.test(style.clip) && !style.transform.startsWith("matrix(0, 0,") &&
      !/icon|symbols|awesome/i.test(style.fontFamily.split(",")[0]);
  }

  function walkChildren(el, at, out, style) {
    if (at.isInView) addGenerated(el, "::before", at, out);
    for (const child of childrenOf(el)) {
      if (child.nodeType === Node.TEXT_NODE) addText(child, el, at, style);
      else if (child.nodeType === Node.ELEMENT_NODE) walk(child, at, out);
    }
    if (at.isInView) addGenerated(el, "::after", at, out);
  }

  function inside(el, at, style, more = {}) {
    const children = [], inner = { ...at, ...more, run: newRun() };
    // The engine takes what comes later for what lies on top, as it does in iOS.
    const isLayer = !at.layer || more.scrolls || style.position === "fixed" || el.matches(DIALOG);
    if (isLayer) inner.layer = [];
    walkChildren(el, inner, children, style);
    endRun(inner, children);
    return isLayer ? [...children, ...inner.layer] : children;
  }

  // The middle of a link that wraps may be on other words, so it stands at its longest line.
  function touchBox(el, at, style, frame) {
    if (style.display === "inline") {
      const lines = [...el.getClientRects()].filter((r) => r.width > 1 && r.height > 1);
      const parts = lines.length ? lines : [...el.children].map((c) => c.getBoundingClientRect());
      const largest = parts.sort((a, b) => b.width * b.height - a.width * a.height)[0];
      if (largest) return box(largest, at);
    }
    // A styled checkbox is hidden, and its label is drawn in its place.
    const isHidden = !meet(frame, at.reach) || style.opacity === "0" || style.clip !== "auto";
    const label = /^(checkbox|radio)$/.test(el.type) && isHidden && el.labels?.[0];
    return label ? box(label.getBoundingClientRect(), at) : frame;
  }

  function control(el, type, at, style, frame) {
    const node = {
      type, box: touchBox(el, at, style, frame), label: nameOf(el), id: idOf(el),
      value: valueOf(el, type), placeholder: el.getAttribute("placeholder"),
      disabled: el.matches(":disabled") || !!el.closest('[aria-disabled="true"]'),
      selected: type !== "Switch" && el.matches(
        ':checked, [aria-selected="true"], [aria-checked="true"], [aria-pressed="true"]'),
    };
    if (!add(at, [], node)) return null;
    if (node.value === undefined && !el.matches("input, option"))
      node.children = inside(el, at, style, { inControl: true });
    if (style.display === "inline" && el.getClientRects().length > 1)
      for (const child of node.children ?? []) child.box = meet(child.box, node.box) ?? child.box;
    const showing = meet(node.box, at.view);
    if (showing && !isUncovered(el, showing)) node.hidden = true;
    else if (showing) touchable.push([el, showing, node.label, rowWords(el)]);
    if (meet(frame, at.view)) placed.set(el, placeOf(el));
    return node;
  }

  // What an element's `overflow` leaves of its content, and whether a finger can scroll it.
  function bounds(el, at, style, frame) {
    const isRoot = el === el.ownerDocument.documentElement || (el === el.ownerDocument.body &&
      getComputedStyle(el.parentElement).overflow === "visible");
    if (style.overflow === "visible" || isRoot) return {};
    let reach = [...frame], view = [...frame], scrolls = false;
    const axes = [
      [style.overflowX, el.scrollWidth - el.clientWidth],
      [style.overflowY, el.scrollHeight - el.clientHeight],
    ];
    const near = meet(frame, at.reach) ?? NOWHERE;
    axes.forEach(([overflow, more], i) => {
      const from = overflow === "visible" ? at.reach : near;
      [reach[i], reach[i + 2]] = [from[i], from[i + 2]];
      if (overflow === "visible") [view[i], view[i + 2]] = [at.view[i], at.view[i + 2]];
      else if (/auto|scroll/.test(overflow) && more > 1 && near[2]) {
        reach[i] -= more;
        reach[i + 2] += 2 * more;
        scrolls = true;
      }
    });
    return { reach, view: meet(view, at.view) ?? NOWHERE, scrolls };
  }

  function pageAt(doc, x, y, view) {
    const { scrollWidth, scrollHeight, clientWidth } = doc.scrollingElement ?? doc.documentElement;
    const { scrollX, scrollY, innerWidth, innerHeight } = doc.defaultView;
    const isMirrored = getComputedStyle(doc.body ?? doc.documentElement).direction === "rtl";
    const [w, h] = [Math.max(scrollWidth, innerWidth), Math.max(scrollHeight, innerHeight)];
    const left = doc === document ? visualViewport.pageLeft - visualViewport.offsetLeft : scrollX;
    const top = doc === document ? visualViewport.pageTop - visualViewport.offsetTop : scrollY;
    const spare = isMirrored ? w - clientWidth : 0;
    const reach = [x - left - spare, y - top, w + spare, h];
    return { x, y, reach, view, page: { reach, view } };
  }

  function frameContent(el, at, frame) {
    const doc = el.contentDocument, view = meet(frame, at.view) ?? NOWHERE;
    if (!doc?.documentElement) {
      whole &&= view === NOWHERE;
      return [];
    }
    const page = pageAt(doc, frame[0] + el.clientLeft, frame[1] + el.clientTop, view);
    return inside(doc.documentElement, page, getComputedStyle(doc.documentElement));
  }

  function isPinned(style, [, y, , h]) {
    if (style.position !== "sticky") return style.position === "fixed";
    return Math.abs(y - parseFloat(style.top)) < 1 ||
      Math.abs(innerHeight - y - h - parseFloat(style.bottom)) < 1;
  }

  const hasText = (node) =>
    node.type === "StaticText" || (node.type === "Other" && node.children.some(hasText));

  function containerType(el, children, scrolls) {
    if (el.matches(DIALOG))
      return el.role === "alertdialog" ? "Alert" : "Sheet";
    if (scrolls) return "ScrollView";
    if (el.matches('tr, [role="row"]')) return el.closest("thead") ? "Other" : "Cell";
    // An item with only controls in it is part of a menu.
    const isItem = el.matches('li, [role="listitem"]') && !el.querySelector("li");
    return isItem && children.some(hasText) ? "Cell" : "Other";
  }

  function walk(el, at, out) {
    if (++seen > MOST_ELEMENTS) return void (whole = false);
    const style = getComputedStyle(el), tag = el.localName;
    const display = style.display;
    if (display === "none" || (at.inControl && el.ariaHidden === "true")) return;
    const isUnseen = style.opacity === "0" || CLIPPED_AWAY.test(style.clipPath);
    if (isUnseen && tag !== "input" && tag !== "select") return;
    if (tag === "br") return endRun(at, out);
    const type = typeOf(el);
    const isPicture = /^(img|svg|canvas|video)$/.test(tag) || el.role === "img";
    const isInline = display === "inline" || display === "contents";
    if (isInline && !type && !isPicture && tag !== "iframe") {
      // A caption is a text of its own.
      if (tag === "label") endRun(at, out);
      walkChildren(el, at, out, style);
      return tag === "label" ? endRun(at, out) : undefined;
    }
    const frame = box(el.getBoundingClientRect(), at);
    if (type === "Link" && isInline && style.visibility === "visible") {
      const link = control(el, type, at, style, frame);
      if (!link) return;
      at.run.links.push(link);
      at.run.text += el.innerText;
      at.run.frame = at.run.frame ? join(at.run.frame, frame) : frame;
      return;
    }
    endRun(at, out);
    // What is placed by hand escapes the `overflow` of the boxes between it and its holder.
    const position = style.position;
    if (position === "fixed") at = { ...at, reach: at.page.view, view: at.page.view };
    else if (position === "absolute") at = { ...at, ...(at.holder ?? at.page) };
    const isInView = !!meet(frame, at.view);
    if (isInView !== at.isInView) at = { ...at, isInView };
    if (isInView && hasSolidBackground(style)) painted.push([el, frame]);
    if (!at.pinned && isPinned(style, frame)) [at, out] = [{ ...at, pinned: true }, floating];
    else if (!type && position === "absolute" && style.zIndex >= RAISED) out = at.layer;
    const isDrawn = style.visibility === "visible";
    if (type) {
      const node = isDrawn && control(el, type, at, style, frame);
      if (node) out.push(node);
    } else if (isPicture) {
      const label = nameOf(el);
      const isDecoration = el.getAttribute("alt") === "" || el.closest('[aria-hidden="true"]');
      if (isDrawn && !isDecoration && (label || tag === "img"))
        add(at, out, { type: "Image", box: frame, label, id: idOf(el) });
      if (tag === "svg") out.push(...inside(el, at, style));
    } else if (el.matches('[aria-busy="true"]:empty, progress:indeterminate')) {
      if (isDrawn) add(at, out, { type: "ActivityIndicator", box: frame });
    } else if (style.clip !== "rect(0px, 0px, 0px, 0px)") {
      container(el, at, out, style, frame);
    }
  }

  function container(el, at, out, style, frame) {
    const { scrolls, ...limits } = bounds(el, at, style, frame);
    if (style.position !== "static" || style.transform !== "none")
      limits.holder = { reach: at.reach, view: at.view, ...limits };
    const isFrame = el.localName === "iframe";
    const children = isFrame ? frameContent(el, at, frame) : inside(el, at, style, { ...limits, scrolls });
    if (!children.length) return;
    const type = containerType(el, children, scrolls || isFrame), id = el.getAttribute("data-testid");
    if (type === "Other" && children.length === 1 && !id && out !== floating)
      return void out.push(children[0]);
    const isDialog = type === "Sheet" || type === "Alert";
    const node = {
      type, id, children,
      box: frame[2] && frame[3] ? frame : children.map((child) => child.box).reduce(join),
      label: isDialog ? nameOf(el) : undefined,
    };
    if (isDialog && scrolls) node.children = [{ type: "ScrollView", box: node.box, children }];
    out.push(node);
  }

  const within = (ms, promise) => Promise.race([promise, new Promise((r) => setTimeout(r, ms))]);

  // A button does nothing until its scripts have run, and a sheet is elsewhere while it slides.
  async function settled() {
    if (document.readyState !== "complete") {
      const loaded = new Promise((r) => addEventListener("load", () => setTimeout(r), { once: true }));
      await within(LOAD_MS - performance.now(), loaded);
    }
    const moving = document.getAnimations().filter((animation) => {
      const { effect, playState } = animation;
      return playState === "running" && effect.getComputedTiming().endTime <= ANIMATION_MS &&
        effect.getKeyframes().some((keys) => Object.keys(keys).some((key) => MOVES.test(key)));
    });
    if (moving.length) await within(ANIMATION_MS, Promise.allSettled(moving.map((a) => a.finished)));
  }

  function focused() {
    let el = document.activeElement, at = { x: 0, y: 0 };
    for (let inner; (inner = (el?.shadowRoot ?? el?.contentDocument)?.activeElement); el = inner) {
      if (!el.contentDocument) continue;
      const r = el.getBoundingClientRect();
      at = { x: at.x + r.left + el.clientLeft, y: at.y + r.top + el.clientTop };
    }
    return el && /Field|TextView/.test(typeOf(el)) ? [el, at] : [];
  }

  function pointed(x, y) {
    measure();
    return [x / zoom + screen[0], y / zoom + screen[1]];
  }

  function changed(el) {
    for (const name of ["input", "change"]) el.dispatchEvent(new Event(name, { bubbles: true }));
  }

  return {
    async read() {
      await settled();
      [touchable, placed, painted, written, floating, whole, seen] = [[], new Map(), [], [], [], true, 0];
      measure();
      const root = document.documentElement, view = screen;
      const children = root ? inside(root, pageAt(document, 0, 0, view), getComputedStyle(root)) : [];
      for (const [node, parts] of written) node.hidden ||= parts.every(isCovered);
      return JSON.stringify(
        {
          title: document.title, loading: document.readyState !== "complete", whole,
          children: [{ type: "WebView", box: view, children }, ...floating],
        },
        (key, value) => (key === "box" ? inPoints(value) : value === 0 ? 0 : value || undefined),
      );
    },

    // The page's zoom, and whether the point still is on what the last read found there.
    aim(x, y) {
      const [px, py] = pointed(x, y), hit = elementAt(px, py);
      if (!touchable) return [zoom, false];
      const meant = touchable.filter(([, [l, t, w, h]]) => l <= px && px < l + w && t <= py && py < t + h);
      if (meant.length)
        return [zoom, meant.some(([el, , ...was]) => takes(el, hit) && meansTheSame(el, ...was))];
      const el = controlAround(hit);
      return [zoom, !el?.checkVisibility({ checkOpacity: true }) || placed.get(el) === placeOf(el)];
    },

    // The compositor scrolls first, and the page hears of it a frame or two later.
    async drawn() {
      for (let n = 0; n < 2; n++) await within(ANIMATION_MS, new Promise(requestAnimationFrame));
    },

    focus() {
      const [el, at] = focused();
      measure();
      return el ? inPoints(box(el.getBoundingClientRect(), at)) : null;
    },

    // Keys go to the end, as after a tap in iOS. A date has a picker there, and takes no keys.
    beginTyping(text) {
      const [el] = focused();
      if (el?.localName === "input" && PICKED.test(el.type)) {
        if (el.readOnly) return false;
        el.value = text;
        changed(el);
        return false;
      }
      el?.ownerDocument.getSelection().modify("move", "forward", "documentboundary");
      return true;
    },

    selectAll() {
      const [el] = focused();
      if (el?.localName === "input" && PICKED.test(el.type)) return this.beginTyping("");
      return !!el && el.ownerDocument.execCommand("selectAll");
    },

    choose(x, y, wanted) {
      const plain = (text) => text.normalize("NFKC").replace(/\p{Cf}/gu, "")
        .replace(/[‘’‚‛′]/g, "'").replace(/[“”„‟″]/g, '"').replace(/[‐‑‒–—―−]/g, "-")
        .replace(/\s+/g, " ").trim().toLowerCase();
      const select = elementAt(...pointed(x, y))?.closest("select");
      const option = [...(select?.options ?? [])].find(
        (each) => !each.matches(":disabled, [hidden]") && plain(each.label) === plain(wanted));
      if (!option || select.matches(":disabled")) return false;
      select.focus({ preventScroll: true });
      option.selected = true;
      changed(select);
      return true;
    },
  };
})();
