import SwiftUI

struct ShoppingListView: View {
    @Environment(ItemStore.self) private var store
    @Environment(Preferences.self) private var preferences
    @State private var editing: Item?

    private var listTitle: LocalizedStringKey { "Shopping list" }

    var body: some View {
        NavigationStack {
            List(store.shown(byName: preferences.sortByName)) { item in
                ItemRow(item: item) {
                    editing = item
                }
                .swipeActions { deleteButton(for: item) }
            }
            .navigationTitle(listTitle)
            .navigationDestination(item: $editing) { EditItemView(item: $0) }
            .toolbar { addButton }
            .safeAreaInset(edge: .bottom) {
                if let name = store.lastSaved {
                    savedBanner(name)
                }
            }
        }
    }

    private var addButton: some View {
        NavigationLink("Add") { AddItemView() }
    }

    private func deleteButton(for item: Item) -> some View {
        Button("Delete", role: .destructive) { store.remove(item) }
    }

    private func savedBanner(_ name: String) -> some View {
        Text("Saved \(name)").frame(maxWidth: .infinity, minHeight: 44)
    }
}
