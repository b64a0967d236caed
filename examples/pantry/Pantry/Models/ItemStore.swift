import Foundation
import Observation

@Observable
final class ItemStore {
    private(set) var lastSaved: String?
    private var items: [Item]
    private let defaults = UserDefaults.standard

    init() {
        let data = UserDefaults.standard.data(forKey: "items") ?? Data()
        let stored = try? JSONDecoder().decode([Item].self, from: data)
        items = stored ?? Grocery.allCases.map { Item(name: $0.title) }
    }

    func shown(byName: Bool) -> [Item] {
        guard byName else { return items }
        return items.sorted(using: SortDescriptor(\.name))
    }

    func add(named name: String) {
        let item = Item(name: name)
        items.insert(item, at: 0)
        saved(item)
    }

    func update(_ item: Item) {
        guard let index = items.firstIndex(where: { $0.id == item.id }) else { return }
        items[index] = item
        saved(item)
    }

    func remove(_ item: Item) {
        items.removeAll { $0.id == item.id }
        persist()
    }

    private func saved(_ item: Item) {
        lastSaved = item.name
        persist()
    }

    private func persist() {
        let data = try? JSONEncoder().encode(items)
        defaults.set(data, forKey: "items")
    }
}
